/* Programs of extreme shape.
 *
 * Usage: shapes SHAPE SIZE [MICROSECONDS]   where the last is the CPU time of each piece of work */
#include <hotlens.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static long microseconds;
static pthread_barrier_t everyone;
static volatile long sink;

static long cpu_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

__attribute__((noipa)) static void work(void)
{
    HL_FUNCTION();
    for (long end = cpu_microseconds() + microseconds; cpu_microseconds() < end;)
        for (int i = 0; i < 5000; i++)
            sink = i;
}

static void odd(long depth);

__attribute__((noipa)) static void even(long depth)
{
    HL_FUNCTION();
    depth > 1 ? odd(depth - 1) : work();
    sink = depth;
}

__attribute__((noipa)) static void odd(long depth)
{
    HL_FUNCTION();
    depth > 1 ? even(depth - 1) : work();
    sink = -depth;
}

static void *work_together(void *unused)
{
    pthread_barrier_wait(&everyone);
    work();
    return unused;
}

static void *sleep_for_good(void *unused)
{
    pause();
    return unused;
}

static pthread_t start_thread(void *(*run)(void *))
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    pthread_t thread;
    if (pthread_create(&thread, &small, run, NULL))
        exit(1);
    return thread;
}

static void work_among_sleepers(long count)
{
    for (long i = 0; i < count; i++)
        pthread_detach(start_thread(sleep_for_good));
    work();
}

static void run_threads(long count, long at_once)
{
    pthread_barrier_init(&everyone, NULL, at_once);
    pthread_t *threads = calloc(at_once, sizeof *threads);
    for (long done = 0; done < count; done += at_once) {
        for (long i = 0; i < at_once; i++)
            threads[i] = start_thread(work_together);
        for (long i = 0; i < at_once; i++)
            pthread_join(threads[i], NULL);
    }
    free(threads);
}

static void run_processes(long count, char **argv)
{
    for (long i = 0; i < count; i++) {
        pid_t pid;
        if (posix_spawn(&pid, argv[0], NULL, NULL, (char *[]){argv[0], "recursion", "1", argv[3], NULL}, __environ))
            exit(1);
        waitpid(pid, NULL, 0);
    }
}

static void name_zones(long count)
{
    for (long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "zone%ld", i);
        HL_ZONE_ID(hl_name(name));
        work();
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    long size = strtol(argv[2], NULL, 10);
    microseconds = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    if (strcmp(argv[1], "recursion") == 0)
        even(size);
    else if (strcmp(argv[1], "threads") == 0)
        run_threads(size, size);
    else if (strcmp(argv[1], "short-threads") == 0)
        run_threads(size, 1);
    else if (strcmp(argv[1], "sleepers") == 0)
        work_among_sleepers(size);
    else if (strcmp(argv[1], "processes") == 0)
        run_processes(size, argv);
    else if (strcmp(argv[1], "names") == 0)
        name_zones(size);
    else
        return 2;
    return 0;
}
