/* Sums a matrix that is stored by rows, one column after another. The fix swaps the loops. */
#include "planted.h"

enum {
    SIDE = 1024,
    ROUNDS = 30
};

static unsigned cells[SIDE][SIDE];

/* The compiler is not told the size, or it would swap the loops itself. */
OPAQUE static unsigned sum_by_columns(const unsigned *matrix, size_t side)
{
    unsigned sum = 0;
    for (size_t column = 0; column < side; column++)
        for (size_t row = 0; row < side; row++)
            sum += matrix[row * side + column]; /* PROBLEM */
    return sum;
}

OPAQUE static unsigned sum_by_rows(void)
{
    unsigned sum = 0;
    for (size_t row = 0; row < SIDE; row++)
        for (size_t column = 0; column < SIDE; column++)
            sum += cells[row][column];
    return sum;
}

int main(int argc, char **argv)
{
    unsigned sum = 0;
    memset(cells, 1, sizeof cells);
    for (int round = 0; round < ROUNDS; round++)
        sum += wants_fix(argc, argv) ? sum_by_rows() : sum_by_columns(&cells[0][0], SIDE);
    printf("%u\n", sum);
}
