/* Problems in other shapes than those of examples/, and healthy code. `shapes NAME` runs one; `shapes NAME fixed` its
 * cure. The line of each problem is marked with its NAME. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum {
    THREADS = 3
};

static bool is_fixed;
static volatile double sink;

static uint32_t next_random(void)
{
    static uint64_t state = 88172645463325252;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state >> 32;
}

static void chase(void)
{
    enum {
        NODES = 1 << 20
    };
    static struct node {
        struct node *next;
        long value;
    } nodes[NODES];
    size_t step = is_fixed ? 1 : 104729;
    for (size_t i = 0; i < NODES; i++)
        nodes[i] = (struct node){&nodes[(i * (is_fixed ? 1 : 5) + step) % NODES], 1};
    const struct node *node = nodes;
    long sum = 0;
    for (long i = 0; i < 2L * NODES; i++) {
        sum += node->value; /* chase */
        node = node->next;
    }
    sink = (double)sum;
}

static void multiply(void)
{
    enum {
        N = 600,
        ROWS = 60
    };
    static double a[N * N], b[N * N], c[N * N];
    for (size_t i = 0; i < (size_t)N * N; i++)
        a[i] = b[i] = (double)(i % 7);
    size_t n = N + (size_t)sink;
    for (size_t i = 0; i < ROWS && !is_fixed; i++)
        for (size_t j = 0; j < n; j++)
            for (size_t k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j]; /* multiply */
    for (size_t i = 0; i < ROWS && is_fixed; i++)
        for (size_t k = 0; k < N; k++)
            for (size_t j = 0; j < N; j++)
                c[i * N + j] += a[i * N + k] * b[k * N + j];
    sink = c[N];
}

static void run_threads(void *(*work)(void *))
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static uint64_t scramble(uint64_t value, long steps)
{
    for (long i = 0; i < steps; i++)
        value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
    return value;
}

static void *spin_work(void *unused)
{
    static atomic_flag shared;
    atomic_flag own = ATOMIC_FLAG_INIT;
    atomic_flag *lock = is_fixed ? &own : &shared;
    for (int i = 1; i < 100000; i++) {
        while (atomic_flag_test_and_set(lock)) /* spin */
            continue;
        sink = (double)scramble(i, 200);
        atomic_flag_clear(lock);
    }
    return unused;
}

static void spin(void)
{
    run_threads(spin_work);
}

static void journal(void)
{
    int fd = open("journal.tmp", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    unlink("journal.tmp");
    for (int i = 0; i < 300 && write(fd, "an entry\n", 9) > 0; i++)
        if (!is_fixed)
            fsync(fd); /* journal */
}

static void nap(void)
{
    for (int i = 1; i < 60; i++) {
        sink = (double)scramble(i, 300000);
        if (!is_fixed)
            nanosleep(&(struct timespec){.tv_nsec = 4000000}, NULL); /* nap */
    }
}

static void scratch(void)
{
    enum {
        BYTES = 40 << 20,
        STEP = 4096
    };
    volatile char *buffer = calloc(BYTES, 1);
    for (int round = 0; round < 6 && buffer; round++) {
        for (size_t i = 0; i < BYTES; i += STEP)
            buffer[i]++; /* scratch */
        if (!is_fixed) {
            free((char *)buffer);
            buffer = calloc(BYTES, 1);
        }
    }
    free((char *)buffer);
}

enum {
    LENGTH = 2048
};

APART static float dot_in_order(const float *x, const float *y)
{
    float sum = 0;
    for (size_t i = 0; i < LENGTH; i++)
        sum += x[i] * y[i]; /* dot */
    return sum;
}

APART static float dot_in_any_order(const float *x, const float *y)
{
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < LENGTH; i++)
        sum += x[i] * y[i];
    return sum;
}

static void dot(void)
{
    static float x[LENGTH];
    for (int round = 0; round < 100000; round++) {
        x[round % LENGTH] = 1;
        sink = (is_fixed ? dot_in_any_order : dot_in_order)(x, x);
    }
}

static void keep(void)
{
    static void **list;
    for (int i = 0; i < 1500000; i++) {
        void **node = malloc(sizeof *node); /* keep */
        if (!node)
            return;
        *node = (void *)list;
        list = node;
    }
    sink = (double)(uintptr_t)list;
}

/* The rest are healthy. This one misses on every line, as a prefetcher expects. */
static void stream(void)
{
    enum {
        COUNT = 1 << 22
    };
    static uint32_t numbers[COUNT];
    for (uint32_t round = 0; round < 40; round++) {
        for (size_t i = 0; i < COUNT; i++)
            numbers[i] += round;
        sink = numbers[round];
    }
}

/* No vectors can help where each step needs the one before. */
static void recur(void)
{
    double x = 0.3;
    for (long i = 0; i < 20000000; i++)
        x = 3.9 * x * (1 - x);
    sink = x;
}

static void *heartbeat(void *unused)
{
    while (usleep(5000) == 0)
        continue;
    return unused;
}

static void background(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, heartbeat, NULL);
    sink = (double)scramble(next_random(), 50000000);
}

static void *compute(void *unused)
{
    sink = (double)scramble(3, 40000000);
    return unused;
}

static void parallel(void)
{
    run_threads(compute);
}

/* Each thread has its own counter and its own locks. */
static void *count_alone(void *unused)
{
    volatile atomic_long count = 0;
    volatile atomic_flag flag = ATOMIC_FLAG_INIT;
    pthread_spinlock_t lock;
    pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
    for (int i = 0; i < 2000000; i++)
        count++;
    for (int i = 0; i < 2000000; i++) {
        while (atomic_flag_test_and_set(&flag))
            continue;
        atomic_flag_clear_explicit(&flag, memory_order_release);
    }
    for (int i = 0; i < 2000000; i++) {
        pthread_spin_lock(&lock);
        pthread_spin_unlock(&lock);
    }
    return unused;
}

static void alone(void)
{
    run_threads(count_alone);
}

int main(int argc, char **argv)
{
    static const struct shape {
        const char *name;
        void (*run)(void);
    } shapes[] = {{"chase", chase}, {"multiply", multiply},     {"spin", spin},         {"journal", journal},
                  {"nap", nap},     {"scratch", scratch},       {"dot", dot},           {"stream", stream},
                  {"recur", recur}, {"background", background}, {"parallel", parallel}, {"keep", keep},
                  {"alone", alone}};
    is_fixed = argc > 2;
    for (size_t i = 0; argc > 1 && i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(argv[1], shapes[i].name) == 0)
            shapes[i].run();
}
