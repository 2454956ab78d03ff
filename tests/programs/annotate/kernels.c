/* Small functions whose bottleneck is known. The first argument chooses one. */
#include "steps.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGES = 500,
    LENGTH = 1000
};

__attribute__((noinline)) void touch(volatile char *memory, long page_size)
{
    for (long page = 0; page < PAGES; page++)
        memory[page * page_size] = 1; /* the fault */
}

__attribute__((noinline)) unsigned long scramble(const char *name, long count)
{
    unsigned long state = strlen(name);
    while (count--)
        state = step(state); /* the call */
    return state;
}

__attribute__((noinline)) double sum(const double *values)
{
    double total = 0;
    for (int i = 0; i < LENGTH; i++)
        total += values[i]; /* the sum */
    return total;
}

int main(int argc, char **argv)
{
    static double values[LENGTH];
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (strcmp(argv[1], "touch") == 0)
        touch(mmap(NULL, PAGES * (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
              getpagesize());
    if (strcmp(argv[1], "scramble") == 0)
        return scramble(argv[0], count) == 0;
    while (count--)
        values[0] = sum(values);
    return 0;
}
