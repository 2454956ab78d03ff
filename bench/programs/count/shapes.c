/* Shapes of program that are hard on a translator. The arguments are a shape and its size. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

enum {
    DESCENTS = 20,
    THREAD_STACK_BYTES = 1 << 16,
    FRAME_BYTES = 64,
    TICK_MICROSECONDS = 200
};

static volatile long sink;
static pthread_barrier_t all_started;

static void run_in_threads(void *(*work)(void *), void *argument, long count, size_t stack_bytes)
{
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], &attributes, work, argument) != 0)
            abort();
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void count_signal(int number)
{
    sink += number;
}

static void raise_signals(long count)
{
    signal(SIGUSR1, count_signal);
    for (long i = 0; i < count; i++)
        raise(SIGUSR1);
}

static void raise_hundreds(void)
{
    raise_signals(500);
}

static void do_nothing(void)
{
}

static void (*at_bottom)(void) = do_nothing;

static APART void descend_again(long depth);

static APART void descend(long depth)
{
    if (depth > 0)
        descend_again(depth - 1);
    else
        at_bottom();
    sink++;
}

static APART void descend_again(long depth)
{
    descend(depth - 1);
    sink--;
}

static void *descend_often(void *depth)
{
    for (int i = 0; i < DESCENTS; i++)
        descend(*(long *)depth);
    return NULL;
}

static void recursion(long depth)
{
    run_in_threads(descend_often, &depth, 1, THREAD_STACK_BYTES + depth * FRAME_BYTES);
}

static void deep_signals(long depth)
{
    at_bottom = raise_hundreds;
    recursion(depth);
}

static void *wait_for_all(void *unused)
{
    pthread_barrier_wait(&all_started);
    return unused;
}

static void threads_at_once(long count)
{
    pthread_barrier_init(&all_started, NULL, count);
    run_in_threads(wait_for_all, NULL, count, THREAD_STACK_BYTES);
}

static void threads_in_turn(long count)
{
    for (long i = 0; i < count; i++)
        threads_at_once(1);
}

static void system_calls(long count)
{
    for (long i = 0; i < count; i++)
        sink += getppid() + write(STDOUT_FILENO, "", 0);
}

static void calls_under_timer(long count)
{
    signal(SIGALRM, count_signal);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, TICK_MICROSECONDS}, {0, TICK_MICROSECONDS}}, NULL);
    for (long i = 0; i < count; i++)
        descend(0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long size);
    } shapes[] = {{"recursion", recursion},
                  {"deep-signals", deep_signals},
                  {"threads-at-once", threads_at_once},
                  {"threads-in-turn", threads_in_turn},
                  {"system-calls", system_calls},
                  {"signals", raise_signals},
                  {"timer", calls_under_timer}};
    for (size_t i = 0; argc == 3 && i < sizeof shapes / sizeof *shapes; i++) {
        if (strcmp(argv[1], shapes[i].name) == 0) {
            shapes[i].run(atol(argv[2]));
            return 0;
        }
    }
    return 2;
}
