#include "check.h"

#include <errno.h>
#include <fenv.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

static volatile sig_atomic_t caught;
static sigjmp_buf escape;
static char *page;

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    CHECK(sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags}, NULL) == 0);
}

static greg_t *registers_in(void *context)
{
    return ((ucontext_t *)context)->uc_mcontext.gregs;
}

static void tick_every(long microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

/* Each round is 15 instructions here, 2 in leaf(), and 6 in relay() which ends in leaf() again. Then one more. */
long mixed_rounds(long rounds, char *buffer);
extern const char mixed_rounds_end[];
__asm__(".intel_syntax noprefix\n.text\n.type mixed_rounds, @function\n"
        "mixed_rounds: mov r8, rdi; mov rdi, rsi; mov ecx, 3; rep stosb; stc; call leaf; lea rdx, [rip + relay]\n"
        "call rdx; jc 1f; ud2; 1: lea rdi, [r8 - 1]; test rdi, rdi; jnz mixed_rounds; ret\n"
        ".size mixed_rounds, . - mixed_rounds\n"
        ".type relay, @function\nrelay: lea rdx, [rip + 1f]; jmp rdx; 1: jc 2f; ud2; 2: nop; nop; jmp leaf\n"
        ".size relay, . - relay\n"
        ".type leaf, @function\nleaf: nop; ret\n.size leaf, . - leaf\nmixed_rounds_end:\n.att_syntax");

static void on_tick(int number, siginfo_t *info, void *context)
{
    CHECK(number == SIGALRM && info->si_signo == SIGALRM);
    const char *at = (const char *)registers_in(context)[REG_RIP];
    if (at >= (const char *)mixed_rounds && at < mixed_rounds_end)
        caught++;
    CHECK(fegetround() == FE_TONEAREST); // NOLINT(bugprone-signal-handler,cert-sig30-c): it only reads a register
    spin(10);
}

/* Prints how many rounds it took to be interrupted often enough. */
static void storm(void)
{
    char buffer[8];
    long rounds = 0;
    handle(SIGALRM, on_tick, 0);
    fesetround(FE_UPWARD);
    tick_every(1000);
    for (; caught < 200; rounds += 10000)
        mixed_rounds(10000, buffer);
    tick_every(0);
    CHECK(fegetround() == FE_UPWARD);
    printf("%ld\n", rounds);
}

/* 6 instructions, of which the fourth stores 42 at `address`. Returns RAX as it is after that. */
long store_42(char *address);
extern const char the_store[], after_the_store[];
__asm__(".intel_syntax noprefix\n.text\n.type store_42, @function\n"
        "store_42: xor eax, eax; mov eax, 42; nop; the_store: mov [rdi], al; after_the_store: nop; ret\n"
        ".size store_42, . - store_42\n.att_syntax");

static void mend_page(int number, siginfo_t *info, void *context)
{
    CHECK(number == SIGSEGV && info->si_addr == page && info->si_code == SEGV_ACCERR);
    CHECK(registers_in(context)[REG_RIP] == (greg_t)the_store && registers_in(context)[REG_RAX] == 42);
    mprotect(page, 1, PROT_READ | PROT_WRITE);
}

static void skip_store(int number, siginfo_t *info, void *context)
{
    CHECK(number == SIGSEGV && !info->si_addr);
    registers_in(context)[REG_RIP] = (greg_t)after_the_store;
    registers_in(context)[REG_RAX] = 7;
}

/* store_42() runs 10 times whole and 10 times without its store. */
static void faults(void)
{
    for (int i = 0; i < 10; i++) {
        page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        handle(SIGSEGV, mend_page, 0);
        CHECK(store_42(page) == 42 && *page == 42);
        handle(SIGSEGV, skip_store, 0);
        CHECK(store_42(NULL) == 7);
    }
}

static siginfo_t last_info;
static greg_t last_address, last_rcx;

static void note_and_escape(int number, siginfo_t *info, void *context)
{
    last_info = *info;
    last_address = registers_in(context)[REG_RIP];
    last_rcx = registers_in(context)[REG_RCX];
    siglongjmp(escape, number);
}

static void odd_faults(void)
{
    extern const char the_ud2[], after_the_int3[], the_division[], the_bad_call[];
    for (const int *number = (const int[]){SIGSEGV, SIGILL, SIGTRAP, SIGFPE, 0}; *number; number++)
        handle(*number, note_and_escape, 0);
    if (!sigsetjmp(escape, 1))
        __asm__ volatile("the_ud2: ud2");
    CHECK(last_info.si_signo == SIGILL && last_info.si_addr == the_ud2 && last_address == (greg_t)the_ud2);
    if (!sigsetjmp(escape, 1))
        __asm__ volatile("int3; after_the_int3: nop");
    CHECK(last_info.si_signo == SIGTRAP && last_address == (greg_t)after_the_int3);
    if (!sigsetjmp(escape, 1))
        __asm__ volatile("the_division: div %%ecx" : : "c"(0) : "rax", "rdx");
    CHECK(last_info.si_signo == SIGFPE && last_info.si_addr == the_division);
    if (!sigsetjmp(escape, 1))
        __asm__ volatile("the_bad_call: call *(%%rcx)" : : "c"(24L));
    CHECK(last_info.si_addr == (void *)24 && last_address == (greg_t)the_bad_call && last_rcx == 24);
    static char not_code[] = "\xc3";
    for (volatile int i = 0; i < 2; i++) {
        if (!sigsetjmp(escape, 1))
            ((void (*)(void))(void *)not_code)();
        CHECK(last_info.si_code == SEGV_ACCERR && last_info.si_addr == not_code && last_address == (greg_t)not_code);
        last_address = 0;
    }
}

static int descend(volatile int depth)
{
    volatile char room[100] = {0};
    return depth < 0 ? 0 : descend(depth + 1) + room[0];
}

static void on_overflow(int number, siginfo_t *info, void *context)
{
    stack_t now;
    CHECK(sigaltstack(NULL, &now) == 0 && now.ss_flags == SS_ONSTACK && now.ss_sp == page);
    CHECK((char *)&now > page && (char *)&now < page + now.ss_size);
    note_and_escape(number, info, context);
}

static void *overflow_twice(void *unused)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = page, .ss_size = 1 << 16}, NULL) == 0);
    for (volatile int i = 0; i < 2; i++)
        if (!sigsetjmp(escape, 1))
            descend(0);
    spin(1000);
    return unused;
}

/* The thread's stack is below the alternate one, and the first thread's above. */
static void altstack(void)
{
    page = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGSEGV, on_overflow, SA_ONSTACK);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, overflow_twice, NULL) == 0 && pthread_join(thread, NULL) == 0);
    overflow_twice(NULL);
}

static int pipe_ends[2];
static sigset_t mask_in_handler;

static void feed_pipe_in_time(int number, siginfo_t *info, void *context)
{
    CHECK(info && context);
    sigprocmask(SIG_BLOCK, NULL, &mask_in_handler);
    if (number == SIGALRM && ++caught == 3)
        CHECK(write(pipe_ends[1], "x", 1) == 1);
}

static void waits(void)
{
    char byte;
    CHECK(pipe(pipe_ends) == 0);
    handle(SIGALRM, feed_pipe_in_time, SA_RESTART);
    tick_every(2000);
    CHECK(read(pipe_ends[0], &byte, 1) == 1);
    handle(SIGALRM, feed_pipe_in_time, 0);
    CHECK(read(pipe_ends[0], &byte, 1) == -1 && errno == EINTR);
    tick_every(0);

    sigset_t blocked;
    sigset_t during;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigaddset(&blocked, SIGHUP);
    sigemptyset(&during);
    sigaddset(&during, SIGUSR2);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    handle(SIGUSR1, feed_pipe_in_time, SA_RESETHAND);
    raise(SIGUSR1);
    CHECK(sigsuspend(&during) == -1 && errno == EINTR);
    CHECK(sigismember(&mask_in_handler, SIGUSR1) && sigismember(&mask_in_handler, SIGUSR2));
    CHECK(!sigismember(&mask_in_handler, SIGHUP));
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    CHECK(sigismember(&blocked, SIGHUP) && !sigismember(&blocked, SIGUSR2));
    CHECK(signal(SIGUSR1, SIG_IGN) == SIG_DFL && signal(SIGSEGV, SIG_IGN) == SIG_DFL);
    raise(SIGSEGV);
}

static void check_order(int number, siginfo_t *info, void *context)
{
    CHECK(number == SIGRTMIN && context && info->si_value.sival_int == caught++);
}

static void queued(void)
{
    sigset_t all;
    sigfillset(&all);
    handle(SIGRTMIN, check_order, 0);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (int i = 0; i < 100; i++)
        CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){i}) == 0);
    sigprocmask(SIG_UNBLOCK, &all, NULL);
    CHECK(caught == 100);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {{"storm", storm},
                                          {"faults", faults},
                                          {"odd_faults", odd_faults},
                                          {"altstack", altstack},
                                          {"waits", waits},
                                          {"queued", queued},
                                          {0}};
    return play_scene(scenes, argv[argc - 1]);
}
