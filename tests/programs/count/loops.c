/* Built with -O0, so that each line has instructions of its own. */
#include <stdio.h>

static int few(void)
{
    int sum = 0;
    for (int i = 0; i < 100; i++)
        sum += i;
    return sum;
}

static int many(void)
{
    int sum = 0;
    for (int i = 0; i < 10000; i++)
        sum += i;
    return sum;
}

int main(void)
{
    printf("%d\n", few());
    printf("%d\n", many());
    return 0;
}
