/* Multiplies matrices with OpenBLAS, whose kernels are assembly without call-frame information.
 * Usage: dgemm SIZE MILLISECONDS */
#include <cblas.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int n = atoi(argv[1]);
    size_t cells = (size_t)n * n;
    double *a = calloc(3 * cells, sizeof *a);
    for (size_t i = 0; i < 2 * cells; i++)
        a[i] = (double)(i % 7);
    for (clock_t end = clock() + atol(argv[2]) * (CLOCKS_PER_SEC / 1000); clock() < end;)
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, a + cells, n, 0, a + 2 * cells, n);
    free(a);
    return 0;
}
