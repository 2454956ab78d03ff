/* Waits in known places, and prints how long each took by its own clock: "NAME NANOSECONDS" a line. With an argument,
 * it then stays asleep in wait_forever(). */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noipa))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int sink; /* written after each call, which is then no tail call */

static long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

APART static void nap_briefly(void)
{
    sink = usleep(2000);
}

APART static void nap_longer(void)
{
    sink = usleep(30000); /* the longest wait */
}

APART static void poll_nothing(int poller)
{
    struct epoll_event event;
    sink = epoll_wait(poller, &event, 1, 10);
    if (sink != 0)
        abort(); /* it must not notice the profiler */
}

APART static void *take_lock(void *waited_ns)
{
    long start_ns = now_ns();
    sink = pthread_mutex_lock(&lock);
    *(long *)waited_ns = now_ns() - start_ns;
    return NULL;
}

APART static void wait_forever(void)
{
    sink = pause();
}

int main(int argc, char **argv)
{
    long brief_ns = 0, longer_ns = 0, poll_ns = 0, lock_ns = 0;
    int poller = epoll_create1(0);
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, take_lock, &lock_ns);
    for (int i = 0; i < 8; i++) {
        long start_ns = now_ns();
        nap_briefly();
        long second_ns = now_ns();
        nap_longer();
        long third_ns = now_ns();
        poll_nothing(poller);
        poll_ns += now_ns() - third_ns;
        longer_ns += third_ns - second_ns;
        brief_ns += second_ns - start_ns;
        if (i == 2)
            pthread_mutex_unlock(&lock);
    }
    pthread_join(thread, NULL);
    printf("nap_briefly %ld\nnap_longer %ld\npoll_nothing %ld\ntake_lock %ld\n", brief_ns, longer_ns, poll_ns, lock_ns);
    fflush(stdout);
    if (argc > 1 && argv[1][0])
        wait_forever();
    return 0;
}
