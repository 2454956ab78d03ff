/* spin MS [crash|nap|threads|faults]: uses MS of CPU time, three quarters in heavy() and one in light(). */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    FAULTED_PAGES = 5000
};

static long budget_ms;

static inline __attribute__((always_inline)) void burn(int rounds)
{
    for (int i = 0; i < rounds; i++)
        __asm__ volatile("" : : : "memory");
}

__attribute__((noinline)) static void burn_for(long until_us)
{
    for (struct timespec now = {0}; now.tv_sec * 1000000 + now.tv_nsec / 1000 < until_us;) {
        burn(200000);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    }
}

__attribute__((noinline)) static void heavy(void)
{
    burn_for(budget_ms * 750);
    __asm__ volatile("");
}

__attribute__((noinline)) static void light(void)
{
    burn_for(budget_ms * 1000);
    __asm__ volatile("");
}

static void *work(void *unused)
{
    heavy();
    light();
    return unused;
}

__attribute__((noinline)) static void touch_pages(void)
{
    size_t page = (size_t)getpagesize();
    char *memory = mmap(NULL, FAULTED_PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, FAULTED_PAGES * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < FAULTED_PAGES; i++)
        ((volatile char *)memory)[i * page] = 1;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 2 ? argv[2] : "";
    budget_ms = strtol(argv[1], NULL, 10);
    pthread_t other;
    int has_thread = strcmp(mode, "threads") == 0 && pthread_create(&other, NULL, work, NULL) == 0;
    work(NULL);
    if (has_thread)
        pthread_join(other, NULL);
    if (strcmp(mode, "faults") == 0)
        touch_pages();
    if (strcmp(mode, "nap") == 0)
        usleep(500000);
    return strcmp(mode, "crash") == 0 ? raise(SIGSEGV) : 0;
}
