/* Each scene does its thing often enough to get the engine's fast paths. */
#include "check.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#define APART __attribute__((noipa))

enum {
    OFTEN = 50,
    PAGE = 4096
};

static volatile long sink;

static APART void climb(long depth, int signal)
{
    spin(10);
    if (signal && depth % 3 == 0)
        CHECK(raise(signal) == 0);
    if (depth)
        climb(depth - 1, signal);
    if (signal && depth % 5 == 0)
        CHECK(raise(signal) == 0);
    sink++;
}

static void on_signal(int number)
{
    climb(3, number == SIGUSR1 ? SIGUSR2 : 0);
    sink++;
}

/* Handlers, one within the other, call the function that they interrupt. */
static void signals_in_recursion(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal}, NULL);
    for (long depth = 0; depth < OFTEN; depth += 7)
        climb(depth, SIGUSR1);
}

static void on_tick(int number)
{
    sink += number;
}

static APART void relay(void)
{
    spin(1);
}

static void tail_calls_under_timer(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    for (int i = 0; i < 100000; i++)
        relay();
}

static void plugins(void)
{
    for (int i = 0; i < 4; i++) {
        void *plugin = dlopen(i % 2 ? "./second.so" : "./first.so", RTLD_LAZY);
        CHECK(plugin);
        int (*run)(void) = dlsym(plugin, "plugin_run");
        for (int call = 0; call < OFTEN; call++)
            CHECK(run() == (i % 2 ? 200 : 100));
        dlclose(plugin);
    }
}

static APART void *read_lines(void *unused)
{
    static _Alignas(64) volatile char lines[100][64];
    for (int i = 0; i < 100; i++)
        (void)lines[i][0];
    return unused;
}

static void threads_in_turn(void)
{
    pthread_t thread;
    for (int i = 0; i < OFTEN; i++)
        CHECK(pthread_create(&thread, NULL, read_lines, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

/* Pages of code come and go in a seeded order, and each must return what was last written there. */
static void mappings(void)
{
    static int values[300];
    char *pages = mmap(NULL, (size_t)300 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned seed = 1;
    for (int step = 1; step < 3000; step++) {
        int index = rand_r(&seed) % 300;
        char *page = pages + (size_t)index * PAGE;
        CHECK(!values[index] || ((int (*)(void))page)() == values[index]);
        values[index] = rand_r(&seed) % 3 ? step : 0;
        int protection = values[index] ? PROT_READ | PROT_WRITE | PROT_EXEC : PROT_NONE;
        CHECK(mmap(page, PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page);
        if (values[index])
            *(unsigned long *)page = 0xc3UL << 40 | (unsigned long)step << 8 | 0xb8; /* mov eax, step; ret */
    }
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {{"signals_in_recursion", signals_in_recursion},
                                          {"plugins", plugins},
                                          {"tail_calls_under_timer", tail_calls_under_timer},
                                          {"threads_in_turn", threads_in_turn},
                                          {"mappings", mappings},
                                          {0}};
    return play_scene(scenes, argv[argc - 1]);
}
