// Functions to trace. The last argument chooses a scene, and the program checks its own results.
#include "../count/check.h"

#include <alloca.h>
#include <csetjmp>
#include <csignal>
#include <ctime>
#include <dlfcn.h>
#include <pthread.h>
#include <stdexcept>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))
#define NO_TAIL_CALL() __asm__ volatile("")

static long long now_ns()
{
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

extern "C" {

KEPT void leaf()
{
    NO_TAIL_CALL();
}

KEPT void left()
{
    for (int i = 0; i < 30; i++)
        leaf();
    NO_TAIL_CALL();
}

KEPT void right(int bytes)
{
    void *room = alloca(bytes); // so that it is unwound by its frame pointer
    for (int i = 0; i < 7; i++)
        leaf();
    __asm__ volatile("" : : "r"(room));
}

KEPT void both()
{
    left();
    right(getpid() % 100);
    NO_TAIL_CALL();
}

KEPT void burn(long long ns)
{
    for (long long start = now_ns(); now_ns() - start < ns;)
        for (int i = 0; i < 1000; i++)
            NO_TAIL_CALL();
}

// Prints the time around its call of burn().
KEPT void timed()
{
    long long start = now_ns();
    burn(100000000);
    printf("%lld\n", now_ns() - start);
}

KEPT long fibonacci(long n)
{
    if (n < 2)
        return n;
    long sum = fibonacci(n - 1) + fibonacci(n - 2);
    __asm__ volatile("" : "+r"(sum));
    return sum;
}

KEPT long pong(long n);

KEPT long ping(long n)
{
    return n ? pong(n - 1) : 7;
}

KEPT long pong(long n)
{
    return n ? ping(n - 1) : 8;
}

static sigjmp_buf target;

KEPT void descend(int levels, void (*bottom)())
{
    if (levels)
        descend(levels - 1, bottom);
    else
        bottom();
    NO_TAIL_CALL();
}

KEPT long double weigh(long a, long b, long c, long d, long e, long f, long g, long h, long i, double x, double y,
                       long double z)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + x * y + z;
}

KEPT void on_signal(int)
{
    leaf();
    NO_TAIL_CALL();
}
}

namespace shapes
{
struct Square {
    KEPT int area(int side) const
    {
        if (side < 0)
            throw std::range_error("negative");
        return side * side;
    }
    KEPT double area(double side) const
    {
        return side * side;
    }
};

template <typename T> KEPT T twice(T value)
{
    NO_TAIL_CALL();
    return value + value;
}
} // namespace shapes

static int cleanups;

struct Cleanup {
    ~Cleanup()
    {
        cleanups++;
    }
};

extern "C" KEPT int measure(int side)
{
    Cleanup cleanup;
    return shapes::Square().area(side);
}

static void exceptions()
{
    int sum = 0;
    for (volatile int side = -5; side < 5; side = side + 1) {
        try {
            sum += measure(side);
        } catch (const std::range_error &) {
            sum += 1000;
        }
    }
    CHECK(sum == 5030 && cleanups == 10);
    volatile double side = 1.5;
    CHECK(shapes::Square().area(side) == 2.25 && shapes::twice<int>(sum) == 10060);
    burn(1000);
}

static void jumps()
{
    for (volatile int i = 0; i < 10; i = i + 1)
        if (!sigsetjmp(target, 0))
            descend(40, [] { siglongjmp(target, 1); });
    burn(1000);
}

static void tasks()
{
    pthread_t threads[3];
    for (pthread_t &thread : threads)
        pthread_create(
            &thread, nullptr,
            [](void *) -> void * {
                both();
                descend(30, [] { pthread_exit(nullptr); });
                return nullptr;
            },
            nullptr);
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
    descend(0, [] {
        if (!fork()) {
            both();
            execl("/proc/self/exe", "calls", "callers", nullptr);
        }
    });
    int status;
    CHECK(wait(&status) > 0 && status == 0);
}

static void plugins()
{
    for (int i = 0; i < 4; i++) {
        void *plugin = dlopen(i % 2 ? "./second.so" : "./first.so", RTLD_LAZY);
        CHECK(plugin && reinterpret_cast<int (*)()>(dlsym(plugin, "plugin_run"))() == 1 + i % 2);
        dlclose(plugin);
    }
}

static void signals()
{
    static char room[1 << 16];
    stack_t stack = {room, 0, sizeof room};
    struct sigaction action = {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_ONSTACK;
    CHECK(sigaltstack(&stack, nullptr) == 0 && sigaction(SIGUSR1, &action, nullptr) == 0);
    descend(0, [] { CHECK(raise(SIGUSR1) == 0); });
    NO_TAIL_CALL();
}

static void coroutines()
{
    static ucontext_t contexts[2];
    static char room[1 << 16];
    getcontext(&contexts[1]);
    contexts[1].uc_stack = {room, 0, sizeof room};
    contexts[1].uc_link = &contexts[0];
    makecontext(
        &contexts[1], [] { descend(0, [] { swapcontext(&contexts[1], &contexts[0]); }); }, 0);
    swapcontext(&contexts[0], &contexts[1]);
    leaf();
    swapcontext(&contexts[0], &contexts[1]);
}

// Prints how often it called leaf(), which a timer's handler calls too.
static void storm()
{
    static volatile sig_atomic_t ticks;
    signal(SIGALRM, [](int) {
        leaf();
        ticks = ticks + 1;
    });
    ualarm(100, 100);
    long calls = 0;
    for (; ticks < 300; calls += 30)
        left();
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", calls + ticks);
}

// For each line of input, makes many calls and says whether leaf() starts as the file has it.
static void serves()
{
    char line[32];
    unsigned first_word = 0;
    while (fgets(line, sizeof line, stdin)) {
        for (int i = 0; i < 20000; i++)
            left();
        memcpy(&first_word, reinterpret_cast<void *>(left), sizeof first_word);
        printf("%x\n", first_word);
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    static volatile long one = 1;
    static const scene scenes[] = {
        {"callers", both},
        {"timed", timed},
        {"recursion", [] { CHECK(fibonacci(20 * one) == 6765); }},
        {"tail_calls", [] { CHECK(ping(1001 * one) == 8); }},
        {"arguments", [] { CHECK(weigh(one, one, one, one, one, one, one, one, one, 1.5 * one, 3, 0.25L) == 49.75L); }},
        {"exits", [] { descend(2, [] { exit(0); }); }},
        {"exceptions", exceptions},
        {"jumps", jumps},
        {"tasks", tasks},
        {"plugins", plugins},
        {"signals", signals},
        {"coroutines", coroutines},
        {"storm", storm},
        {"serves", serves},
        {nullptr, nullptr}};
    return play_scene(scenes, argv[argc - 1]);
}
