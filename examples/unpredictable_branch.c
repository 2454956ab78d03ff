/* Keeps the large values of random data. The fix stores every value, and advances only past those that it keeps. */
#include "planted.h"

enum {
    COUNT = 1 << 20,
    ROUNDS = 25
};

static unsigned char values[COUNT];

OPAQUE static size_t keep_by_branch(unsigned char *kept)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT; i++)
        if (values[i] >= 128) /* PROBLEM */
            kept[count++] = values[i];
    return count;
}

OPAQUE static size_t keep_by_arithmetic(unsigned char *kept)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT; i++) {
        kept[count] = values[i];
        count += values[i] >= 128;
    }
    return count;
}

int main(int argc, char **argv)
{
    static unsigned char kept[COUNT];
    unsigned state = 1;
    for (size_t i = 0; i < COUNT; i++) {
        state = state * 1664525 + 1013904223;
        values[i] = state >> 24;
    }
    size_t count = 0;
    for (int round = 0; round < ROUNDS; round++)
        count += wants_fix(argc, argv) ? keep_by_arithmetic(kept) : keep_by_branch(kept);
    printf("%zu\n", count);
}
