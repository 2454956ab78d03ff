/* Programs whose CPU time is split in known ways. */
#include "check.h"

#include <dlfcn.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>

#define WORKER __attribute__((noipa)) static void

WORKER three_parts(long length)
{
    burn_ns(3 * length);
}

WORKER one_part(long length)
{
    burn_ns(length);
}

WORKER nap(long length)
{
    sleep_ns(length);
}

static void split_case(void)
{
    for (int i = 0; i < 20; i++) {
        three_parts(7 * MS);
        one_part(7 * MS);
    }
}

static void *run_busy(void *unused)
{
    prctl(PR_SET_NAME, "busy");
    three_parts(100 * MS);
    return unused;
}

static void *run_sleepy(void *unused)
{
    prctl(PR_SET_NAME, "sleepy");
    for (int i = 0; i < 250; i++) {
        one_part(400000);
        nap(1300000);
    }
    return unused;
}

static void *run_idle(void *unused)
{
    prctl(PR_SET_NAME, "idle");
    for (;;)
        nap(500 * MS);
    return unused;
}

static void threads_case(void)
{
    pthread_join(start_thread(run_busy), NULL);
    pthread_join(start_thread(run_sleepy), NULL);
}

static void idle_case(void)
{
    for (int i = 0; i < 300; i++)
        start_thread(run_idle);
}

static void *run_starved(void *unused)
{
    prctl(PR_SET_NAME, "starved");
    one_part(25 * MS);
    return unused;
}

/* Five threads share one CPU, so each is runnable for far longer than it runs. */
static void crowd_case(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    pthread_t threads[5];
    for (int i = 0; i < 5; i++)
        threads[i] = start_thread(i ? run_starved : run_busy);
    for (int i = 0; i < 5; i++)
        pthread_join(threads[i], NULL);
}

/* A call of well under a microsecond after every five or more. */
static void chatty_case(void)
{
    for (long until = read_clock(CLOCK_THREAD_CPUTIME_ID) + 400 * MS; read_clock(CLOCK_THREAD_CPUTIME_ID) < until;)
        for (int i = 0; i < 1000; i++) {
            for (volatile int j = 0; j < 20000; j++)
                continue;
            getppid();
        }
}

static void brief_case(void)
{
    one_part(MS / 2);
}

static void processes_case(void)
{
    for (int i = 0; i < 400; i++) {
        pid_t pid;
        CHECK(posix_spawn(&pid, "/proc/self/exe", NULL, NULL, (char *[]){"loads", "brief", NULL}, environ) == 0);
        CHECK(status_of(pid, 0) == 0);
    }
}

static void long_case(void)
{
    three_parts(50 * MS);
}

static void *run_exec(void *unused)
{
    one_part(50 * MS);
    execl("./successor", "successor", "long", NULL);
    CHECK(0);
    return unused;
}

static void exec_case(void)
{
    start_thread(run_idle);
    pthread_join(start_thread(run_exec), NULL);
}

/* The main thread ends first, and /proc/PID shows no memory from then on. */
static void orphan_case(void)
{
    start_thread(run_busy);
    pthread_exit(NULL);
}

static void *call_plugin(const char *path, const char *function, void (*work)(long))
{
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library != NULL);
    void (*call)(void (*)(long), long) = (void (*)(void (*)(long), long))dlsym(library, function);
    call(work, 3 * MS);
    dlclose(library);
    return (void *)call;
}

static void plugins_case(void)
{
    for (int i = 0; i < 25; i++)
        CHECK(call_plugin("./first.so", "first", three_parts) == call_plugin("./other.so", "other", one_part));
}

/* Run beside hotlens on one CPU, it often gets its turn between the sampler's timer and the sampler. */
static void neighbour_case(void)
{
    for (;;) {
        burn_ns(30000);
        sleep_ns(20000);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        {"split", split_case},
        {"threads", threads_case},
        {"idle", idle_case},
        {"crowd", crowd_case},
        {"brief", brief_case},
        {"processes", processes_case},
        {"long", long_case},
        {"exec", exec_case},
        {"orphan", orphan_case},
        {"plugins", plugins_case},
        {"chatty", chatty_case},
        {"neighbour", neighbour_case},
        {0},
    };
    CHECK(argc > 1);
    return run_cases(cases, argv + 1);
}
