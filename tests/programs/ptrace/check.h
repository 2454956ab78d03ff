/* Shared by programs that check their own behaviour: the first argument names a case, and a failure exits 1. */
#pragma once

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define MS 1000000L

static inline void check(int holds, const char *condition, int line)
{
    if (holds)
        return;
    (void)fprintf(stderr, "line %d: %s is false (errno %d)\n", line, condition, errno);
    _exit(1);
}

static inline long read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static inline long now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

static inline void sleep_ns(long length)
{
    nanosleep(&(struct timespec){length / (1000 * MS), length % (1000 * MS)}, NULL);
}

/* Inlined, so that the time is the caller's own. */
static inline __attribute__((always_inline)) void burn_ns(long length)
{
    long until = read_clock(CLOCK_THREAD_CPUTIME_ID) + length;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < until)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

static inline pthread_t start_thread(void *(*body)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, NULL) == 0);
    return thread;
}

static inline int status_of(pid_t pid, int options)
{
    int status;
    CHECK(waitpid(pid, &status, options) == pid);
    return status;
}

struct test_case {
    const char *name;
    void (*run)(void);
};

static inline int run_cases(const struct test_case *cases, char **names)
{
    for (; *names; names++) {
        const struct test_case *found = cases;
        while (found->name && strcmp(found->name, *names) != 0)
            found++;
        CHECK(found->name != NULL);
        found->run();
    }
    return 0;
}
