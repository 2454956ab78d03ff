#include "signal_actions.h"

#include "routines.h"
#include "signals.h"

/* Stepping needs the trap, and the faults settle the counts of a crash. */
#define ALWAYS_CAUGHT \
    (SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL))
#define UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))

enum {
    KERNEL_MIN_ALTSTACK_BYTES = 2048
};

static void tell_kernel(int number, const struct signal_action *action)
{
    SYS(rt_sigaction, number, action, NULL, sizeof action->mask);
}

void signal_action_set(struct task_group *group, int number, struct signal_action action)
{
    group->actions[number] = action;
    bool has_handler = action.handler > (uint64_t)SIG_IGN;
    if (has_handler || SIGNAL_BIT(number) & ALWAYS_CAUGHT) {
        uint64_t flags = has_handler ? action.flags & (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT) : SA_RESTART;
        action = (struct signal_action){(uint64_t)signals_catch, flags | SA_SIGINFO | SA_ONSTACK | SA_HAS_RESTORER,
                                        (uint64_t)signal_restorer, ALL_SIGNALS};
    }
    tell_kernel(number, &action);
}

void signal_actions_start(struct task_group *group)
{
    for (int number = 1; number <= SIGNAL_COUNT; number++) {
        bool stays_ignored = SIGNAL_BIT(number) & ALWAYS_CAUGHT && group->actions[number].handler == (uint64_t)SIG_IGN;
        if (!stays_ignored)
            SYS(rt_sigaction, number, NULL, &group->actions[number], sizeof(uint64_t));
        if (SIGNAL_BIT(number) & ALWAYS_CAUGHT)
            signal_action_set(group, number, group->actions[number]);
    }
}

long signal_action_syscall(struct thread *thread, const uint64_t arguments[6])
{
    int number = (int)arguments[0];
    struct signal_action action;
    if (arguments[3] != sizeof action.mask)
        return -EINVAL;
    if (arguments[1] && !guest_read(&action, arguments[1], sizeof action))
        return -EFAULT;
    if (number < 1 || number > SIGNAL_COUNT || (arguments[1] && SIGNAL_BIT(number) & UNBLOCKABLE))
        return -EINVAL;
    lock();
    struct signal_action old = thread->group->actions[number];
    if (arguments[1]) {
        action.mask &= ~UNBLOCKABLE;
        signal_action_set(thread->group, number, action);
    }
    unlock();
    return !arguments[2] || guest_write(arguments[2], &old, sizeof old) ? 0 : -EFAULT;
}

void signal_actions_around_exec(struct task_group *group, bool is_before)
{
    for (int number = 1; number <= SIGNAL_COUNT; number++) {
        if (!(SIGNAL_BIT(number) & ALWAYS_CAUGHT) || group->actions[number].handler != (uint64_t)SIG_IGN)
            continue;
        if (is_before)
            tell_kernel(number, &group->actions[number]);
        else
            signal_action_set(group, number, group->actions[number]);
    }
}

bool is_on_altstack(const struct thread *thread, uint64_t stack_pointer)
{
    const stack_t *stack = &thread->guest_altstack;
    return !(stack->ss_flags & SS_DISARMS) && stack_pointer - (uint64_t)stack->ss_sp - 1 < stack->ss_size;
}

stack_t altstack_as_seen_from(const struct thread *thread, uint64_t stack_pointer)
{
    stack_t stack = thread->guest_altstack;
    stack.ss_flags &= (int)SS_DISARMS;
    stack.ss_flags |= !stack.ss_size ? SS_DISABLE : is_on_altstack(thread, stack_pointer) ? SS_ONSTACK : 0;
    return stack;
}

long altstack_set(struct thread *thread, stack_t stack, uint64_t stack_pointer)
{
    unsigned mode = stack.ss_flags & ~SS_DISARMS;
    if (is_on_altstack(thread, stack_pointer))
        return -EPERM;
    if (mode != 0 && mode != SS_DISABLE && mode != SS_ONSTACK)
        return -EINVAL;
    if (mode != SS_DISABLE && stack.ss_size < KERNEL_MIN_ALTSTACK_BYTES)
        return -ENOMEM;
    thread->guest_altstack = mode == SS_DISABLE ? (stack_t){.ss_flags = stack.ss_flags} : stack;
    return 0;
}

long altstack_syscall(struct thread *thread, const uint64_t arguments[6], uint64_t stack_pointer)
{
    stack_t old = altstack_as_seen_from(thread, stack_pointer);
    stack_t stack;
    if (arguments[0] && !guest_read(&stack, arguments[0], sizeof stack))
        return -EFAULT;
    long result = arguments[0] ? altstack_set(thread, stack, stack_pointer) : 0;
    return result || !arguments[1] || guest_write(arguments[1], &old, sizeof old) ? result : -EFAULT;
}
