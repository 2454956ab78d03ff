/* longjmp() ends the calls that it leaves. */
#undef _FORTIFY_SOURCE

#include "probes.h"

#include <dlfcn.h>
#include <setjmp.h>

typedef void jump_function(jmp_buf target, int value);

enum jump_kind {
    JUMP_PLAIN,
    JUMP_CHECKED,
    JUMP_KINDS
};

static jump_function *jumps[JUMP_KINDS];
static uint64_t pointer_guard;
static bool knows_guard;

/* glibc keeps it mixed with a secret of the process. */
static uint64_t mixed_stack_pointer(const jmp_buf target)
{
#ifdef __x86_64__
    uint64_t word = (uint64_t)target->__jmpbuf[6];
    return word >> 17 | word << (64 - 17);
#else
    return target->__jmpbuf[13];
#endif
}

static __attribute__((noinline)) uint64_t measure_guard(size_t padding)
{
    volatile char moves_the_stack[padding];
    moves_the_stack[0] = 0;
    jmp_buf here;
    uint64_t stack_pointer;
    _setjmp(here);
#ifdef __x86_64__
    __asm__ volatile("mov %%rsp, %0" : "=r"(stack_pointer));
#else
    __asm__ volatile("mov %0, sp" : "=r"(stack_pointer));
#endif
    return mixed_stack_pointer(here) ^ stack_pointer ^ (uint64_t)moves_the_stack[0];
}

void jumps_start(void)
{
    jumps[JUMP_PLAIN] = (jump_function *)dlsym(RTLD_NEXT, "siglongjmp");
    jumps[JUMP_CHECKED] = (jump_function *)dlsym(RTLD_NEXT, "__longjmp_chk");
    pointer_guard = measure_guard(1);
    knows_guard = pointer_guard == measure_guard(1000);
}

static _Noreturn void jump(enum jump_kind kind, jmp_buf target, int value)
{
    if (!jumps[kind])
        jumps_start();
    calls_end_below(knows_guard ? mixed_stack_pointer(target) ^ pointer_guard : 0);
    jumps[kind](target, value);
    __builtin_unreachable();
}

/* In glibc the first three are one function. */
#define INTERPOSE(name, kind)                                                                                \
    __attribute__((visibility("default"))) void interposed_##name(jmp_buf target, int value) __asm__(#name); \
    void interposed_##name(jmp_buf target, int value)                                                        \
    {                                                                                                        \
        jump(kind, target, value);                                                                           \
    }

INTERPOSE(longjmp, JUMP_PLAIN)
INTERPOSE(_longjmp, JUMP_PLAIN)
INTERPOSE(siglongjmp, JUMP_PLAIN)
INTERPOSE(__longjmp_chk, JUMP_CHECKED)
