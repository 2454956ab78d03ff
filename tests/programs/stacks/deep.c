/* Spends three times as long in heavy() as in light(), both under DEPTH frames of about PADDING bytes.
 * Usage: deep DEPTH PADDING ROUNDS */
#include <alloca.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTION __attribute__((noipa)) static // NOLINT(clang-diagnostic-unknown-attributes)

static volatile unsigned long sink;
static int padding;

/* Has no frame of its own. */
FUNCTION void spin(void)
{
    for (int i = 0; i < 20011; i++)
        sink++;
}

FUNCTION void descend(int depth)
{
    volatile char *bytes = padding ? memset(alloca(padding), 0, padding) : NULL;
    if (depth > 1)
        descend(depth - 1);
    else
        spin();
    sink += bytes != NULL;
}

FUNCTION void descend_plainly(int depth)
{
    if (depth > 1)
        descend_plainly(depth - 1);
    else
        spin();
    sink++;
}

FUNCTION void heavy(int depth)
{
    for (int i = 0; i < 3; i++)
        (padding ? descend : descend_plainly)(depth);
    sink++;
}

FUNCTION void light(int depth)
{
    (padding ? descend : descend_plainly)(depth);
    sink++;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    padding = atoi(argv[2]);
    for (int rounds = atoi(argv[3]); rounds; rounds--) {
        heavy(atoi(argv[1]));
        light(atoi(argv[1]));
    }
    return 0;
}
