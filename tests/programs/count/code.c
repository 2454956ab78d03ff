/* Code that comes, goes and changes. */
#include "check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE 4096
#define ALL_RIGHTS (PROT_READ | PROT_WRITE | PROT_EXEC)

static int run(const void *code)
{
    return ((int (*)(void))code)();
}

static void write_constant_function(uint8_t *code, int value)
{
    code[0] = 0xb8; /* mov eax, value; ret */
    memcpy(code + 1, &value, sizeof value);
    code[5] = 0xc3;
}

static uint8_t *new_page(void *near, int protection)
{
    uint8_t *page = mmap(near, PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    return page;
}

/* Runs 2 generated instructions 1000 times in each of four ways. */
static void rewritten(void)
{
    uint8_t *open_page = new_page(NULL, ALL_RIGHTS);
    uint8_t *guarded = new_page(NULL, PROT_NONE);
    int fd = memfd_create("code", 0);
    CHECK(ftruncate(fd, PAGE) == 0);
    uint8_t *writable_view = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    uint8_t *executable_view = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    for (int i = 0; i < 1000; i++) {
        write_constant_function(open_page, i);
        CHECK(run(open_page) == i);

        mprotect(guarded, PAGE, PROT_READ | PROT_WRITE);
        write_constant_function(guarded, i / 2);
        mprotect(guarded, PAGE, PROT_READ | PROT_EXEC);
        CHECK(run(guarded) == i / 2);

        write_constant_function(writable_view, i);
        CHECK(run(executable_view) == i);

        uint8_t *fresh = new_page(NULL, ALL_RIGHTS);
        write_constant_function(fresh, i);
        CHECK(run(fresh) == i);
        munmap(fresh, PAGE);
    }
}

static void rewrites_itself(void)
{
    static const uint8_t code[] = {0xfe, 0x05, 1, 0, 0, 0, 0xb8, 0, 0, 0, 0, 0xc3}; /* inc byte [the constant below] */
    uint8_t *page = memcpy(new_page(NULL, ALL_RIGHTS), code, sizeof code);
    for (int i = 1; i < 10; i++)
        CHECK(run(page) == i);
}

int patched(void);
__asm__(".text\n.type patched, @function\npatched: mov $1, %eax; ret\n.size patched, . - patched");

static void patches_own_text(void)
{
    for (int value = 1; value < 4; value++) {
        CHECK(patched() == value);
        void *page = (void *)((uintptr_t)patched / PAGE * PAGE);
        CHECK(mprotect(page, 2 * PAGE, ALL_RIGHTS) == 0);
        write_constant_function((void *)patched, value + 1);
        CHECK(mprotect(page, 2 * PAGE, PROT_READ | PROT_EXEC) == 0);
    }
}

static void patches_through_proc(void)
{
    int fd = dup(open("/proc/self/mem", O_RDWR));
    off_t constant = (off_t)(uintptr_t)patched + 1;
    CHECK(patched() == 1);
    CHECK(pwrite(fd, "\2", 1, constant) == 1 && patched() == 2);
    CHECK(lseek(fd, constant, SEEK_SET) == constant && write(fd, "\3", 1) == 1 && patched() == 3);
    CHECK(pwritev(fd, &(struct iovec){"\4", 1}, 1, constant) == 1 && patched() == 4);
}

/* RIP-relative operands, low in memory and far from everything, with registers that the engine might borrow. */
static void far_operands(void)
{
    static const uint8_t code[] = {
        0xbe, 5,    0,    0,    0,                 /* mov esi, 5 */
        0x03, 0x35, 30,   0,    0,    0,           /* add esi, [data] */
        0x83, 0x05, 23,   0,    0,    0,  1,       /* add dword [data], 1 */
        0x66, 0x41, 0x0f, 0x6e, 0x05, 14, 0, 0, 0, /* movd xmm0, [data], with an idle REX.B */
        0x66, 0x0f, 0x7e, 0xc0,                    /* movd eax, xmm0 */
        0x01, 0xf0,                                /* add eax, esi */
        0xff, 0x25, 6,    0,    0,    0,           /* jmp [pointer] */
        0xc3, 0,    100,  0,    0,    0,           /* ret; data */
    };
    for (const uintptr_t *address = (const uintptr_t[]){0x20000000, 0x200000000000, 0}; *address; address++) {
        uint8_t *page = memcpy(new_page((void *)*address, ALL_RIGHTS), code, sizeof code);
        memcpy(page + sizeof code, &(uint8_t *){page + 39}, sizeof page);
        CHECK(run(page) == 5 + 100 + 101);
    }
}

/* Both are loaded at one address. The first spins 100 rounds three times, and the second 200. */
static void plugins(void)
{
    for (int i = 0; i < 6; i++) {
        void *plugin = dlopen(i % 2 ? "./second.so" : "./first.so", RTLD_LAZY);
        CHECK(plugin && run(dlsym(plugin, "plugin_run")) == (i % 2 ? 200 : 100));
        dlclose(plugin);
    }
}

static void ignore_tick(int number)
{
    (void)number;
}

static void *churn(void *unused)
{
    uint8_t *page = new_page(NULL, ALL_RIGHTS);
    for (int i = 0; i < 300; i++) {
        write_constant_function(page, i);
        CHECK(run(page) == i);
        spin(10000);
        /* Retires the code that the other threads are running. */
        void *text = (void *)((uintptr_t)spin / PAGE * PAGE);
        if (i % 30 == 0)
            CHECK(mprotect(text, PAGE, ALL_RIGHTS) == 0 && mprotect(text, PAGE, PROT_READ | PROT_EXEC) == 0);
    }
    pid_t child = fork();
    if (!child)
        _exit(run(page) != 299);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return unused;
}

/* Four threads spin 10,000 rounds 300 times, amid signals, new code and forks. */
static void all_at_once(void)
{
    pthread_t threads[4];
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore_tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    sigset_t tick;
    sigemptyset(&tick);
    sigaddset(&tick, SIGALRM);
    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, churn, NULL) == 0);
    pthread_sigmask(SIG_BLOCK, &tick, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static ucontext_t contexts[2];

static __attribute__((noinline)) void produce(void)
{
    for (int i = 0; i < 100; i++) {
        spin(10);
        swapcontext(&contexts[1], &contexts[0]);
    }
    __asm__ volatile("");
}

static __attribute__((noinline)) void coroutine_main(void)
{
    produce();
    __asm__ volatile("");
}

static __attribute__((noinline)) void consume(void)
{
    swapcontext(&contexts[0], &contexts[1]);
    spin(1000);
    __asm__ volatile("");
}

static __attribute__((noinline)) void take_turns(stack_t stack)
{
    getcontext(&contexts[1]);
    contexts[1].uc_stack = stack;
    contexts[1].uc_link = &contexts[0];
    makecontext(&contexts[1], coroutine_main, 0);
    for (int i = 0; i <= 100; i++)
        consume();
}

static void coroutine_below(void)
{
    static char stack[1 << 16];
    take_turns((stack_t){.ss_sp = stack, .ss_size = sizeof stack});
}

static void coroutine_above(void)
{
    char stack[1 << 16];
    take_turns((stack_t){.ss_sp = stack, .ss_size = sizeof stack});
}

/* 1,000,000 tail calls of 3 instructions each, and 3 to end. */
void ping(long rounds);
__asm__(".text\n.type ping, @function\nping: dec %rdi; js 1f; jmp pong; 1: ret\n.size ping, . - ping\n"
        ".type pong, @function\npong: dec %rdi; js 1f; jmp ping; 1: ret\n.size pong, . - pong");

static void endless_tail_calls(void)
{
    ping(1000000);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {{"rewritten", rewritten},
                                          {"rewrites_itself", rewrites_itself},
                                          {"patches_own_text", patches_own_text},
                                          {"patches_through_proc", patches_through_proc},
                                          {"far_operands", far_operands},
                                          {"plugins", plugins},
                                          {"all_at_once", all_at_once},
                                          {"coroutine_below", coroutine_below},
                                          {"coroutine_above", coroutine_above},
                                          {"endless_tail_calls", endless_tail_calls},
                                          {0}};
    return play_scene(scenes, argv[argc - 1]);
}
