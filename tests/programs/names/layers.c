/* Spends its time in innermost(), inlined into middle(), inlined into outer(). Link it with twin.c. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void innermost(unsigned long rounds)
{
    for (unsigned long i = 0; i < rounds; i++)
        sink += i * i;
}

static inline __attribute__((always_inline)) void middle(unsigned long rounds)
{
    innermost(rounds);
    sink ^= rounds;
}

static __attribute__((noinline)) void outer(unsigned long rounds)
{
    middle(rounds);
    sink++;
}

/* twin.c has another function of this name. */
static __attribute__((noinline)) void namesake(const char *text)
{
    sink += strlen(text);
}

void (*volatile middle_out_of_line)(unsigned long rounds) = middle;

void call_twin(void);

int main(int argc, char **argv)
{
    long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 150;
    namesake(argv[0]);
    call_twin();
    while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
        outer(1000000UL + (unsigned long)argc);
    return 0;
}
