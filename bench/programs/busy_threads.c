/* As many threads as the argument says, each doing the same work, which is mostly calls and branches. */
#include <pthread.h>
#include <stdlib.h>

enum {
    NUMBERS = 2000000,
    MAX_THREADS = 64
};

static int compare(const void *left, const void *right)
{
    return (*(const unsigned *)left > *(const unsigned *)right) - (*(const unsigned *)left < *(const unsigned *)right);
}

static void *sort_numbers(void *unused)
{
    unsigned *numbers = malloc(NUMBERS * sizeof *numbers);
    for (unsigned i = 0, seed = 1; i < NUMBERS; i++, seed = seed * 1103515245 + 12345)
        numbers[i] = seed;
    qsort(numbers, NUMBERS, sizeof *numbers, compare);
    free(numbers);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];
    int count = argc > 1 ? atoi(argv[1]) % MAX_THREADS : 1;
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, sort_numbers, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
