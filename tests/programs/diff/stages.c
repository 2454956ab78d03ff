/* Four stages that take turns, with 40, 30, 20 and 10% of the work. The arguments are the thousands of steps in all,
 * and the work of `parse` and of `emit` as percentages of their usual. */
#include <stdlib.h>

#define STAGE(name, factor)                                                       \
    __attribute__((noipa)) static unsigned long name(unsigned long x, long steps) \
    {                                                                             \
        for (long i = 0; i < steps; i++)                                          \
            x = (x ^ x >> 7) * (factor) + 1;                                      \
        return x;                                                                 \
    }

STAGE(scan, 0x9e3779b1)
STAGE(parse, 0x85ebca6b)
STAGE(check, 0xc2b2ae35)
STAGE(emit, 0x27d4eb2f)

int main(int argc, char **argv)
{
    enum {
        ROUNDS = 4
    };
    long unit = (argc > 1 ? strtol(argv[1], NULL, 10) : 1) * 100 / ROUNDS;
    long parse_percent = argc > 2 ? strtol(argv[2], NULL, 10) : 100;
    long emit_percent = argc > 3 ? strtol(argv[3], NULL, 10) : 100;
    unsigned long x = 1;
    for (int round = 0; round < ROUNDS; round++)
        x = emit(check(parse(scan(x, 4 * unit), 3 * unit * parse_percent / 100), 2 * unit), unit * emit_percent / 100);
    return x == 42;
}
