/* Multiplies matrices with OpenBLAS, whose kernels are assembly without unwind tables. An argument sets the rounds. */
#include <cblas.h>
#include <stdlib.h>

enum {
    ORDER = 1500
};

static double a[ORDER * ORDER], b[ORDER * ORDER], product[ORDER * ORDER];

int main(int argc, char **argv)
{
    for (int i = 0; i < ORDER * ORDER; i++) {
        a[i] = i % 7;
        b[i] = i % 5;
    }
    for (int round = 0; round < (argc > 1 ? atoi(argv[1]) : 15); round++)
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, ORDER, ORDER, ORDER, 1, a, ORDER, b, ORDER, 0, product,
                    ORDER);
    return product[1] == 0;
}
