/* Spends MILLISECONDS of CPU time in one situation. Usage: situations NAME MILLISECONDS */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa)) static // NOLINT(clang-diagnostic-unknown-attributes)

static volatile unsigned long sink;
static char **arguments;
static char other_stack[1 << 16];

FUNCTION void *spin(void *unused)
{
    for (int i = 0; i < 1000000; i++)
        sink++;
    return unused;
}

FUNCTION void handler(int signal_number)
{
    spin(NULL);
    sink += signal_number;
}

FUNCTION void in_signal(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
}

FUNCTION void on_alternate_stack(void)
{
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

FUNCTION void in_vdso(void)
{
    struct timespec now;
    for (int i = 0; i < 10000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

FUNCTION void in_plt(void)
{
    for (int i = 0; i < 100000; i++)
        sink += (unsigned long)pthread_getspecific((pthread_key_t)-1);
}

FUNCTION void *thread_body(void *unused)
{
    spin(unused);
    sink++;
    return NULL;
}

FUNCTION void in_threads(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, thread_body, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

FUNCTION void *do_nothing(void *unused)
{
    return unused;
}

FUNCTION void starting_threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, do_nothing, NULL);
    pthread_join(thread, NULL);
}

FUNCTION void coroutine_body(void)
{
    spin(NULL);
    sink++;
}

FUNCTION void in_coroutine(void)
{
    ucontext_t caller;
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, coroutine_body, 0);
    swapcontext(&caller, &coroutine);
}

/* Prints where the library was loaded. */
FUNCTION void use_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    void (*run)(void) = (void (*)(void))dlsym(plugin, "plugin_run");
    printf("%lx\n", (unsigned long)run >> 12);
    run();
    dlclose(plugin);
}

FUNCTION void use_first(void)
{
    use_plugin("./first.so");
    sink++;
}

FUNCTION void use_second(void)
{
    use_plugin("./second.so");
    sink++;
}

FUNCTION void in_plugins(void)
{
    use_first();
    use_second();
    sink++;
}

FUNCTION void call_generated(const void *code, size_t size)
{
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, code, size);
    __builtin___clear_cache(copy, copy + size);
    ((void (*)(void *(*)(void *)))copy)(spin);
    munmap(copy, size);
    sink++;
}

/* Both call their argument. */
#ifdef __x86_64__
static const unsigned char framed[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3}; /* push rbp; mov rbp, rsp */
static const unsigned char frameless[] = {0x55, 0xff, 0xd7, 0x5d, 0xc3};                /* push rbp */
#else
static const unsigned framed[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0}; /* stp; mov x29, sp */
static const unsigned frameless[] = {0xa9bf7bfd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};          /* stp */
#endif

FUNCTION void in_framed_generated_code(void)
{
    call_generated(framed, sizeof framed);
    sink++;
}

FUNCTION void in_frameless_generated_code(void)
{
    call_generated(frameless, sizeof frameless);
    sink++;
}

FUNCTION void executing(void)
{
    sink += execv(arguments[0], arguments);
}

int main(int argc, char **argv)
{
#define SITUATION(function) \
    {                       \
#function, function \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } situations[] = {
        SITUATION(in_signal),
        SITUATION(on_alternate_stack),
        SITUATION(in_vdso),
        SITUATION(in_plt),
        SITUATION(in_threads),
        SITUATION(starting_threads),
        SITUATION(in_coroutine),
        SITUATION(in_plugins),
        SITUATION(in_framed_generated_code),
        SITUATION(in_frameless_generated_code),
        SITUATION(executing),
    };
    arguments = argv;
    for (size_t i = 0; argc == 3 && i < sizeof situations / sizeof *situations; i++) {
        if (strcmp(situations[i].name, argv[1]) != 0)
            continue;
        while (clock() < atol(argv[2]) * (CLOCKS_PER_SEC / 1000))
            situations[i].run();
        return 0;
    }
    return 2;
}
