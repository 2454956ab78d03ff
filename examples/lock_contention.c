/* Four threads add to one total, each taking its lock for every item. The fix adds each thread's sum once. */
#include "planted.h"

#include <pthread.h>

enum {
    THREADS = 4,
    ITEMS = 200000
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned long total;

OPAQUE static unsigned long score(unsigned long item)
{
    for (int step = 0; step < 100; step++)
        item = item * 6364136223846793005 + 1;
    return item >> 40;
}

static void *add_each(void *unused)
{
    for (unsigned long item = 0; item < ITEMS; item++) {
        pthread_mutex_lock(&lock); /* PROBLEM */
        total += score(item);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void *add_once(void *unused)
{
    unsigned long sum = 0;
    for (unsigned long item = 0; item < ITEMS; item++)
        sum += score(item);
    pthread_mutex_lock(&lock);
    total += sum;
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, wants_fix(argc, argv) ? add_once : add_each, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%lu\n", total);
}
