/* Uses hotlens.h in the way that its first argument names, and prints what a trace should then hold. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../include/hotlens.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char **arguments;

static long number(int index)
{
    return strtol(arguments[index], NULL, 10);
}

static long long now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void leaves(long count)
{
    for (long i = 0; i < count; i++) {
        HL_ZONE("leaf");
    }
}

static void many(void)
{
    HL_ZONE("outer");
    leaves(number(2));
}

__attribute__((noinline)) static void spin(long long ns)
{
    for (long long end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + ns; now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

/* The system's clock is read just inside and just outside each zone, so the truth lies between the two sums. */
static void timed(void)
{
    long long inside_ns = 0;
    long long outside_ns = 0;
    for (int i = 0; i < 10; i++) {
        outside_ns -= now_ns(CLOCK_MONOTONIC_RAW);
        {
            HL_ZONE("timed");
            inside_ns -= now_ns(CLOCK_MONOTONIC_RAW);
            usleep(i * 2000);
            inside_ns += now_ns(CLOCK_MONOTONIC_RAW);
        }
        outside_ns += now_ns(CLOCK_MONOTONIC_RAW);
    }
    printf("%lld %lld\n", inside_ns, outside_ns);
}

static void busy_and_idle(void)
{
    HL_BEGIN("busy");
    spin(100000000);
    HL_END("busy");
    HL_BEGIN("idle");
    usleep(100000);
    HL_END("idle");
}

static void *end_jobs(void *unused)
{
    hl_thread_name("a name longer than the kernel's");
    for (uint64_t job = 0; job < 5; job++)
        HL_ASYNC_END("job", UINT64_MAX - job);
    HL_GAUGE("level", -2.5);
    return unused;
}

static void kinds(void)
{
    errno = EDOM;
    HL_GAUGE("level", 7);
    for (int frame = 0; frame < 5; frame++) {
        hl_frame();
        HL_FUNCTION();
        char name[16] = "made 0";
        name[5] = (char)('0' + frame % 2);
        HL_ZONE_ID(hl_name(name));
        HL_COUNT("bytes", frame == 0 ? -1000 : INT64_C(1) << 40);
        HL_ASYNC_BEGIN("job", UINT64_MAX - frame);
        hl_mark(2);
        hl_mark(70000);
        hl_mark(70001);
        hl_mark(3);
        hl_mark_count(151, 10);
        uint64_t start_ns = hl_now_ns();
        while (hl_recording() && hl_now_ns() < start_ns + 2000)
            continue;
        hl_gpu_span(HL_ID("queue"), HL_ID("on gpu"), start_ns, start_ns + 1234);
    }
    hl_frame();
    if (errno != EDOM)
        abort();
    pthread_t thread;
    pthread_create(&thread, NULL, end_jobs, NULL);
    pthread_join(thread, NULL);
}

static void *work(void *unused)
{
    HL_ZONE("worker");
    HL_COUNT("workers", 1);
    hl_name("shared by all");
    leaves(number(3));
    return unused;
}

static void threads(void)
{
    for (long started = 0; started < number(2); started += 4) {
        pthread_t running[4];
        for (int i = 0; i < 4; i++)
            pthread_create(&running[i], NULL, work, NULL);
        for (int i = 0; i < 4; i++)
            pthread_join(running[i], NULL);
    }
}

/* Four children and their parent record at once. _Fork() runs no handlers. */
static void family(void)
{
    HL_ZONE("parent");
    for (int child = 0; child < 4; child++) {
        if ((child % 2 ? _Fork() : fork()) != 0)
            continue;
        leaves(20000);
        if (child < 2)
            return;
        closefrom(3);
        HL_BEGIN("before exec");
        execl("/proc/self/exe", arguments[0], "many", "1000", NULL);
        abort();
    }
    leaves(20000);
    while (wait(NULL) > 0)
        continue;
}

static void daemonise(void)
{
    leaves(1);
    if (fork() != 0)
        return;
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
        continue;
    leaves(100000);
    printf("%d\n", hl_recording());
}

static pthread_barrier_t turns;

static void *go_on_by_id(void *unused)
{
    hl_id name = hl_name("by id");
    hl_begin(name);
    hl_end(name);
    pthread_barrier_wait(&turns);
    pthread_barrier_wait(&turns);
    for (long i = 0; i < 40000000; i++) /* a word each would be more than the whole buffer */
        hl_end(name);
    return unused;
}

/* Once its input ends, one thread finds the trace over, and then another uses an id that it still holds. */
static void outlive(void)
{
    pthread_t thread;
    pthread_barrier_init(&turns, NULL, 2);
    pthread_create(&thread, NULL, go_on_by_id, NULL);
    pthread_barrier_wait(&turns);
    printf("%s\n", getenv("HOTLENS_TRACE"));
    fflush(stdout);
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
        continue;
    leaves(100000);
    pthread_barrier_wait(&turns);
    pthread_join(thread, NULL);
    printf("%d\n", hl_recording());
}

static void frames(void)
{
    long long start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    hl_frame();
    for (int frame = 0; frame < 10; frame++) {
        HL_ZONE("frame");
        spin(number(2));
        usleep(number(3));
        hl_frame();
    }
    printf("%lld\n", now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

/* The collector is stopped meanwhile, so that it finds the events of both programs at once. */
static void work_and_exec(void)
{
    if (strcmp(arguments[2], "after") == 0) {
        leaves(1);
        kill(getppid(), SIGCONT);
        return;
    }
    kill(getppid(), SIGSTOP);
    leaves(200000); /* more than a turn of the collector's */
    HL_BEGIN("busy");
    spin(30000000);
    HL_END("busy");
    execl("/proc/self/exe", arguments[0], "exec", "after", NULL);
}

static volatile sig_atomic_t handled;
static sigjmp_buf restart;

static void handle(int signal_number)
{
    {
        HL_ZONE("handler");
        HL_COUNT("signals", 1);
        handled++;
    }
    if (signal_number == SIGUSR1)
        siglongjmp(restart, 1);
}

static timer_t interrupt_often(int signal_number)
{
    timer_t timer;
    sigaction(signal_number, &(struct sigaction){.sa_handler = handle}, NULL);
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal_number},
                 &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, number(3)}, {0, 1000000}}, NULL);
    return timer;
}

static void signals(void)
{
    timer_t timer = interrupt_often(SIGALRM);
    long count = 0;
    for (; handled < number(2); count += 10) {
        leaves(10);
        HL_COUNT("rounds", 1);
    }
    timer_delete(timer);
    printf("%ld %d\n", count, handled);
}

/* The handler never returns, so some events are left half made. */
static void jumps(void)
{
    static timer_t timer;
    if (!sigsetjmp(restart, 1))
        timer = interrupt_often(SIGUSR1);
    while (handled < number(2))
        HL_COUNT("rounds", 1);
    timer_delete(timer);
    many();
    printf("%d\n", handled);
}

static void crash(void)
{
    HL_ZONE("doomed");
    leaves(number(2));
    raise((int)number(3));
}

/* Stops the collector, which is its parent, so that the buffer must overflow. */
static void flood(void)
{
    kill(getppid(), SIGSTOP);
    usleep(20000);
    leaves(number(2));
    kill(getppid(), SIGCONT);
}

static void phases(void)
{
    HL_ZONE("all along");
    {
        HL_ZONE("early");
    }
    unsigned state = 1;
    for (long i = 0; i < number(2); i++) { /* in no order that would pack well */
        static hl_id names[64];
        char name[16] = {'z', (char)('0' + rand_r(&state) % 64)};
        HL_ZONE_ID(hl_cached_name(&names[name[1] - '0'], name, NULL, 0));
    }
    HL_ZONE("late");
}

static void names(void)
{
    for (long i = 0; i < number(2); i++) {
        char name[32];
        snprintf(name, sizeof name, "name %ld", i);
        HL_ZONE_ID(hl_name(name));
    }
}

static void called_back(void)
{
    HL_ZONE("called back");
}

static int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += strstr(line, "memfd:hotlens") != NULL;
    fclose(maps);
    return count;
}

static void plugins(void)
{
    HL_ZONE("host");
    for (int round = 0; round < 20; round++)
        for (char **path = arguments + 2; *path; path++) {
            void *plugin = dlopen(*path, RTLD_NOW | RTLD_LOCAL);
            ((void (*)(void (*)(void)))dlsym(plugin, "run_plugin"))(called_back);
            dlclose(plugin);
        }
    printf("%d\n", count_mappings());
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"many", many},        {"timed", timed},       {"busy_and_idle", busy_and_idle},
                 {"kinds", kinds},      {"threads", threads},   {"family", family},
                 {"daemon", daemonise}, {"signals", signals},   {"jumps", jumps},
                 {"crash", crash},      {"flood", flood},       {"phases", phases},
                 {"names", names},      {"plugins", plugins},   {"outlive", outlive},
                 {"frames", frames},    {"exec", work_and_exec}};
    arguments = words;
    for (size_t i = 0; count > 1 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(words[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    return 2;
}
