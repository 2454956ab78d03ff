/* Adds a multiple of one array to another. They might overlap, so the compiler takes one element at a time. The fix
 * promises that they do not. */
#include "planted.h"

enum {
    COUNT = 2048,
    ROUNDS = 60000
};

static float xs[COUNT], ys[COUNT];

OPAQUE static void add_scaled(float *y, const float *x, float scale)
{
    for (size_t i = 0; i < COUNT; i++)
        y[i] += scale * x[i]; /* PROBLEM */
}

OPAQUE static void add_scaled_apart(float *restrict y, const float *restrict x, float scale)
{
    for (size_t i = 0; i < COUNT; i++)
        y[i] += scale * x[i];
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < COUNT; i++)
        xs[i] = (float)(i % 4);
    for (int round = 0; round < ROUNDS; round++)
        (wants_fix(argc, argv) ? add_scaled_apart : add_scaled)(ys, xs, 0.5F);
    printf("%g\n", ys[COUNT - 1]);
}
