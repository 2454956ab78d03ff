/* switcher ROUNDS [MS]: two threads, "ping" and "pong", pass a byte back and forth, and ping then computes for MS of
 * CPU time. Each prints what the kernel counted for it: "NAME TID SWITCHES CPU_NS". Then the rounds' wall time follows.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static int there[2], back[2];
static long rounds, work_ns, rounds_ns;

static long read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void print_usage(const char *name)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    printf("%s %d %ld %ld\n", name, gettid(), usage.ru_nvcsw + usage.ru_nivcsw, read_clock(CLOCK_THREAD_CPUTIME_ID));
}

static void *ping(void *name)
{
    pthread_setname_np(pthread_self(), name);
    char byte = 0;
    long start_ns = read_clock(CLOCK_MONOTONIC);
    for (long i = 0; i < rounds; i++)
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
            abort();
    rounds_ns = read_clock(CLOCK_MONOTONIC) - start_ns;
    for (long until_ns = read_clock(CLOCK_THREAD_CPUTIME_ID) + work_ns; read_clock(CLOCK_THREAD_CPUTIME_ID) < until_ns;)
        continue;
    print_usage(name);
    return NULL;
}

static void *pong(void *name)
{
    pthread_setname_np(pthread_self(), name);
    char byte;
    for (long i = 0; i < rounds; i++)
        if (read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1)
            abort();
    print_usage(name);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 2 || pipe(there) != 0 || pipe(back) != 0)
        return 2;
    rounds = strtol(argv[1], NULL, 10);
    work_ns = argc > 2 ? strtol(argv[2], NULL, 10) * 1000000 : 0;
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, ping, "ping");
    pthread_create(&threads[1], NULL, pong, "pong");
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    printf("%ld\n", rounds_ns);
    return 0;
}
