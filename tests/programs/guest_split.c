/* Spends three times as long in `three_parts` as in `one_part`, under a recursion of known depth.
 * Usage: guest_split ROUNDS   Each round is about 400,000 turns of the loop. */
#include <stdlib.h>

enum {
    DEPTH = 20,
    TURNS = 100003
};

static volatile unsigned sink;

__attribute__((noinline)) static void three_parts(void)
{
    for (unsigned i = 0; i < 3 * TURNS; i++)
        sink = i;
}

__attribute__((noinline)) static void one_part(void)
{
    for (unsigned i = 0; i < TURNS; i++)
        sink = i;
}

__attribute__((noinline)) static void descend(int depth)
{
    if (depth > 1) {
        descend(depth - 1);
    } else {
        three_parts();
        one_part();
    }
    sink = 0; /* keeps the calls from becoming jumps */
}

int main(int argc, char **argv)
{
    for (int rounds = argc > 1 ? atoi(argv[1]) : 1; rounds > 0; rounds--)
        descend(DEPTH);
    return 0;
}
