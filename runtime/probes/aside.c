/* What a probe does rarely: calling libc, and asking hotlens. */
#include "probes.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum {
    PATIENCE_NS = 50 * 1000 * 1000 /* between looks at whether hotlens still lives */
};

THREAD_LOCAL volatile uint8_t activity;
static size_t xsave_bytes;

void aside_start(void)
{
#ifdef __x86_64__
    enum {
        XSAVE_LEAF = 0xd,
        UP_TO_AVX512_BYTES = 2688
    };
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    if (__get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_OSXSAVE &&
        __get_cpuid_count(XSAVE_LEAF, 0, &eax, &ebx, &ecx, &edx))
        xsave_bytes = ebx < UP_TO_AVX512_BYTES ? ebx : UP_TO_AVX512_BYTES;
#endif
}

/* Without libc, whose function may be traced. */
static uint64_t set_blocked_signals(uint64_t mask)
{
    uint64_t before = 0;
#ifdef __x86_64__
    register long size __asm__("r10") = sizeof mask;
    long number = SYS_rt_sigprocmask;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(SIG_SETMASK), "S"(&mask), "d"(&before), "r"(size)
                     : "rcx", "r11", "memory");
#else
    __asm__ volatile("mov x0, %0; mov x1, %1; mov x2, %2; mov x3, 8; mov x8, %3; svc 0"
                     :
                     : "i"(SIG_SETMASK), "r"(&mask), "r"(&before), "i"(SYS_rt_sigprocmask)
                     : "x0", "x1", "x2", "x3", "x8", "memory");
#endif
    return before;
}

static void keep_errno(void *context)
{
    const struct errand *errand = context;
    int saved_errno = errno;
    errand->action(errand->context);
    errno = saved_errno;
}

void run_aside(void (*action)(void *context), void *context)
{
    uint64_t blocked = set_blocked_signals(UINT64_MAX);
    uint8_t before = activity;
    activity = ASIDE;
    call_saving_vectors(keep_errno, &(struct errand){action, context}, xsave_bytes);
    activity = before;
    set_blocked_signals(blocked);
}

bool is_hotlens_gone(void)
{
    return calls_memory->is_over ||
           __atomic_load_n(&calls_memory->life.__data.__lock, __ATOMIC_RELAXED) & FUTEX_OWNER_DIED;
}

static struct question *take_question(void)
{
    for (; !is_hotlens_gone(); sched_yield())
        for (size_t i = 0; i < MAX_QUESTIONS; i++)
            if (atomic_compare_exchange_strong(&calls_memory->questions[i].state, &(uint32_t){QUESTION_FREE},
                                               QUESTION_TAKEN))
                return &calls_memory->questions[i];
    return NULL;
}

uint32_t ask(uint32_t binary, uint64_t address, const char *path, uint64_t inode)
{
    struct question *question = strlen(path) < sizeof question->path ? take_question() : NULL;
    if (!question)
        return 0;
    question->binary = binary;
    question->address = address;
    question->inode = inode;
    memcpy(question->path, path, strlen(path) + 1);
    question->state = QUESTION_ASKED;
    calls_memory->bell++;
    futex_wake(&calls_memory->bell);
    while (question->state == QUESTION_ASKED) {
        if (is_hotlens_gone())
            return 0;
        futex_wait(&question->state, QUESTION_ASKED, PATIENCE_NS);
    }
    uint32_t answer = question->answer;
    question->state = QUESTION_FREE;
    return answer;
}
