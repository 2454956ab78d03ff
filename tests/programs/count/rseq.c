/* Restartable sequences, on glibc's registration. */
#include "check.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    ROUNDS = 20000,
    THREADS = 8
};

/* bump() adds 1 to this CPU's counter, slowly and without a lock, and counts its aborts. */
void bump(struct rseq *area, long (*counters)[8]);
void wait_for_abort(struct rseq *area);
void wait_with_wrong_signature(struct rseq *area);
void store_in_sequence(struct rseq *area, long *to);
void wait_in(struct rseq *area, const struct rseq_cs *descriptor);
extern const char store_abort[], wait_in_start[], wait_in_abort[];
__asm__(".macro SEQUENCE name\n"
        ".pushsection .data; .p2align 5; 9: .quad 0, 1f, 2f - 1f, \\name\\()_abort; .popsection\n"
        "lea 9b(%rip), %rax; mov %rax, 8(%rdi); 1:\n"
        ".endm\n"
        ".macro FUNCTION name\n.type \\name, @function; \\name:\n.endm\n"
        ".text\n"
        "FUNCTION bump; bump_try: SEQUENCE bump\n"
        "    mov 4(%rdi), %ecx; shl $6, %ecx; mov (%rsi, %rcx), %rdx\n"
        "    mov $20, %eax; 3: dec %eax; jnz 3b\n"
        "    inc %rdx; bump_commit: mov %rdx, (%rsi, %rcx); 2: ret\n"
        "    .long 0x53053053; bump_abort: lock incq aborts(%rip); jmp bump_try\n"
        ".size bump, . - bump\n"
        "FUNCTION wait_for_abort; SEQUENCE wait; jmp 1b; 2: .long 0x53053053; wait_abort: ret\n"
        "FUNCTION wait_with_wrong_signature; SEQUENCE wrong; jmp 1b; 2: .long 0x53053054; wrong_abort: ret\n"
        "FUNCTION store_in_sequence; SEQUENCE store; movq $1, (%rsi); 2: ret\n"
        "    .long 0x53053053; store_abort: cmpq $0, has_faulted(%rip); je store_in_sequence; ret\n"
        "FUNCTION wait_in; mov %rsi, 8(%rdi); jmp wait_in_start; wait_in_start: jmp wait_in_start\n"
        "    .long 0x53053053; wait_in_abort: ret\n");

long aborts, has_faulted;
static long counters[CPU_SETSIZE][8];
static atomic_long bumps_in_handlers;

static struct rseq *own_area(void)
{
    return (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
}

static void start_ticks(void (*handler)(int), long microseconds)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static void registered(void)
{
    CHECK(__rseq_size);
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        cpu_set_t one = {0};
        CPU_SET(cpu, &one);
        if (CPU_ISSET(cpu, &allowed) && sched_setaffinity(0, sizeof one, &one) == 0)
            CHECK(own_area()->cpu_id == cpu && own_area()->cpu_id_start == cpu);
    }
    static struct rseq other;
    CHECK(syscall(SYS_rseq, &other, sizeof other, 0, RSEQ_SIG) == -1 && errno == EINVAL);
}

static void bump_in_handler(int number)
{
    (void)number;
    bump(own_area(), counters);
    bumps_in_handlers++;
}

static void *bump_and_wander(void *unused)
{
    cpu_set_t allowed;
    sched_getaffinity(getpid(), sizeof allowed, &allowed);
    for (int i = 0; i < ROUNDS; i++) {
        bump(own_area(), counters);
        if (i % 2000 == 0) {
            cpu_set_t others = allowed;
            CPU_CLR(sched_getcpu(), &others);
            sched_setaffinity(0, sizeof others, &others);
        }
    }
    return unused;
}

/* More threads than CPUs. Prints the bumps and the aborts. */
static void storm(void)
{
    pthread_t threads[THREADS];
    cpu_set_t allowed;
    cpu_set_t two = {0};
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (unsigned cpu = 0; cpu < CPU_SETSIZE && CPU_COUNT(&two) < 2; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            CPU_SET(cpu, &two);
    sched_setaffinity(0, sizeof two, &two);
    start_ticks(bump_in_handler, 200);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, bump_and_wander, NULL) == 0);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    long sum = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        sum += counters[cpu][0];
    CHECK(sum == (long)THREADS * ROUNDS + bumps_in_handlers);
    printf("%ld %ld\n", sum, aborts);
}

static void ignore_tick(int number)
{
    (void)number;
}

static void *keep_busy(void *unused)
{
    for (;;)
        sched_yield();
    return unused;
}

static void preempted(void)
{
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    CHECK(pthread_create(&(pthread_t){0}, NULL, keep_busy, NULL) == 0);
    for (int i = 0; i < 3; i++)
        wait_for_abort(own_area());
}

static void wrong_signature(void)
{
    start_ticks(ignore_tick, 1000);
    wait_with_wrong_signature(own_area());
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    CHECK(number == SIGSEGV && info->si_addr == (void *)8);
    CHECK(((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] == (greg_t)store_abort);
    has_faulted++;
}

static void faults(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    store_in_sequence(own_area(), (long *)8);
    CHECK(has_faulted == 1);
}

static void descriptor_on_stack(void)
{
    struct rseq_cs descriptor = {0, 0, (uintptr_t)wait_in_start, 2, (uintptr_t)wait_in_abort};
    start_ticks(ignore_tick, 50000);
    wait_in(own_area(), &descriptor);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {{"registered", registered},
                                          {"storm", storm},
                                          {"preempted", preempted},
                                          {"wrong_signature", wrong_signature},
                                          {"faults", faults},
                                          {"descriptor_on_stack", descriptor_on_stack},
                                          {0}};
    return play_scene(scenes, argv[argc - 1]);
}
