// Loops, direct and mutual recursion, a second thread and a dump.
#include <algorithm>
#include <pthread.h>
#include <valgrind/callgrind.h>

static volatile int sink;

extern "C" {

void hundred()
{
    for (int i = 0; i < 100; i++)
        sink = i; // short loop
}

void ten_thousand()
{
    for (int i = 0; i < 10000; i++)
        sink = i; // long loop
}

int fib(int n)
{
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

int is_odd(int n);

int is_even(int n)
{
    return n ? is_odd(n - 1) : 1;
}

int is_odd(int n)
{
    return n ? is_even(n - 1) : 0;
}

void *worker(void *)
{
    ten_thousand();
    return nullptr;
}
}

int main(int argc, char **)
{
    hundred();
    for (int i = 0; i < 3; i++)
        ten_thousand(); // three calls
    if (argc > 1) {
        CALLGRIND_DUMP_STATS;
        pthread_t thread;
        pthread_create(&thread, nullptr, worker, nullptr);
        pthread_join(thread, nullptr);
    }
    sink = std::max(fib(15), is_even(100));
    return 0;
}
