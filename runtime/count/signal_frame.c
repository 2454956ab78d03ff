#include "signal_frame.h"

#include "cache.h"
#include "call_stack.h"
#include "monitor.h"
#include "routines.h"
#include "rseq.h"
#include "signal_actions.h"

#define CONTEXT_BYTES (offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t))

enum {
    RED_ZONE_BYTES = 128,
    FXSAVE_BYTES = 512,
    SOFTWARE_BYTES_OFFSET = 464, /* in the FXSAVE area: struct _fpx_sw_bytes */
    USER_CODE_SEGMENT = 0x33,
    TRAP_PAGE_FAULT = 14,
    ERROR_USER_FETCH = 0x14,
};

struct kernel_frame {
    uint64_t restorer;
    char context[CONTEXT_BYTES];
    siginfo_t info;
};

static void resume_at(struct thread *thread, ucontext_t *context, uint64_t address, uint64_t mask)
{
    thread->state->target = address;
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)cache_routine(routine_resume);
    *context_mask(context) = mask;
}

static size_t vector_state_bytes(const ucontext_t *context)
{
    const struct _fpx_sw_bytes *software = (void *)((char *)context->uc_mcontext.fpregs + SOFTWARE_BYTES_OFFSET);
    return software->magic1 == FP_XSTATE_MAGIC1 ? software->extended_size : FXSAVE_BYTES;
}

/* Returns the frame's address, or 0 if there is no room for it. */
static uint64_t write_frame(struct thread *thread, const ucontext_t *context, const struct signal_action *action,
                            uint64_t address)
{
    uint64_t stack_pointer = context->uc_mcontext.gregs[REG_RSP];
    const stack_t *altstack = &thread->guest_altstack;
    bool is_nested = is_on_altstack(thread, stack_pointer);
    bool switches = action->flags & SA_ONSTACK && altstack->ss_size && !is_nested;
    uint64_t top = switches ? (uint64_t)altstack->ss_sp + altstack->ss_size : stack_pointer - RED_ZONE_BYTES;
    uint64_t vectors = ALIGN_DOWN(top - vector_state_bytes(context), 64);
    uint64_t start = ALIGN_DOWN(vectors - sizeof(struct kernel_frame), 16) - sizeof(uint64_t);
    if (((switches || is_nested) && start <= (uint64_t)altstack->ss_sp) || !(action->flags & SA_HAS_RESTORER))
        return 0;

    ucontext_t seen;
    memcpy(&seen, context, CONTEXT_BYTES);
    seen.uc_stack = *altstack;
    seen.uc_mcontext.gregs[REG_RIP] = (greg_t)address;
    seen.uc_mcontext.gregs[REG_OLDMASK] = (greg_t)thread->held.guest_mask;
    seen.uc_mcontext.fpregs = (fpregset_t)vectors;
    *context_mask(&seen) = thread->held.guest_mask;
    struct kernel_frame frame = {.restorer = action->restorer, .info = thread->held.info};
    memcpy(frame.context, &seen, CONTEXT_BYTES);

    signals_set_mask(~COPY_FAULTS);
    bool fits = guest_write(vectors, context->uc_mcontext.fpregs, vector_state_bytes(context)) &&
                guest_write(start, &frame, sizeof frame);
    return fits ? start : 0;
}

/* The signal comes again once the runtime's handler returns, and the kernel does what it does by default. */
static void take_default_action(struct thread *thread, ucontext_t *context, uint64_t address)
{
    const siginfo_t *info = &thread->held.info;
    signals_set_mask(ALL_SIGNALS);
    SYS(rt_sigaction, info->si_signo, &(struct signal_action){0}, NULL, sizeof(uint64_t));
    signals_send_again(info);
    resume_at(thread, context, address, thread->held.guest_mask & ~SIGNAL_BIT(info->si_signo));
}

static bool is_forced(const siginfo_t *info)
{
    int number = info->si_signo;
    return info->si_code > 0 &&
           (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE || number == SIGTRAP);
}

static void enter_handler(struct thread *thread, ucontext_t *context, const struct signal_action *action,
                          uint64_t frame)
{
    int number = thread->held.info.si_signo;
    greg_t *registers = context->uc_mcontext.gregs;
    call_stack_enter_handler(thread, frame + offsetof(struct kernel_frame, context));
    if (thread->guest_altstack.ss_flags & SS_DISARMS)
        thread->guest_altstack = (stack_t){.ss_flags = SS_DISABLE};
    if (action->flags & SA_RESETHAND) {
        struct signal_action reset = *action;
        reset.handler = (uint64_t)SIG_DFL;
        signal_action_set(thread->group, number, reset);
    }
    registers[REG_RSP] = (greg_t)frame;
    registers[REG_RAX] = 0;
    registers[REG_RDI] = number;
    registers[REG_RSI] = (greg_t) & ((struct kernel_frame *)frame)->info;
    registers[REG_RDX] = (greg_t)((struct kernel_frame *)frame)->context;
    registers[REG_EFL] &= ~(FLAG_DIRECTION | FLAG_RESUME);
    context->uc_mcontext.fpregs = NULL; /* so the kernel resets the vector state, as it does for a handler */
    resume_at(thread, context, action->handler,
              thread->held.handler_mask | action->mask | (action->flags & SA_NODEFER ? 0 : SIGNAL_BIT(number)));
}

void signal_frame_deliver(struct thread *thread, ucontext_t *context, uint64_t address)
{
    siginfo_t *info = &thread->held.info;
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_EFL] &= ~FLAG_TRAP;
    if (info->si_signo == SIGSEGV && info->si_code > 0 && registers[REG_RIP] == (greg_t)cache_routine(routine_resume)) {
        registers[REG_TRAPNO] = TRAP_PAGE_FAULT;
        registers[REG_ERR] = ERROR_USER_FETCH;
        registers[REG_CR2] = (greg_t)info->si_addr;
    }
    lock();
    struct signal_action action = thread->group->actions[info->si_signo];
    address = rseq_interrupted_address(thread, address);
    unlock();
    bool is_refused = action.handler == (uint64_t)SIG_IGN || thread->held.handler_mask & SIGNAL_BIT(info->si_signo);
    uint64_t frame;
    if (action.handler == (uint64_t)SIG_DFL || (is_refused && is_forced(info))) {
        take_default_action(thread, context, address);
    } else if (action.handler == (uint64_t)SIG_IGN) {
        resume_at(thread, context, address, thread->held.guest_mask);
    } else if ((frame = write_frame(thread, context, &action, address))) {
        enter_handler(thread, context, &action, frame);
    } else {
        bool was_segv = info->si_signo == SIGSEGV;
        *info = (siginfo_t){.si_signo = SIGSEGV, .si_code = SI_KERNEL};
        (was_segv ? take_default_action : signal_frame_deliver)(thread, context, address);
    }
    thread->state->has_signal = false;
}

void signal_frame_return(struct thread *thread, uint64_t stack_pointer)
{
    ucontext_t context;
    uint64_t guest_mask;
    if (!guest_read(&context, stack_pointer, CONTEXT_BYTES)) {
        signals_raise_fault(thread, SIGSEGV, SI_KERNEL, 0);
        return;
    }
    if (!signals_block(thread, &guest_mask))
        return;
    greg_t *registers = context.uc_mcontext.gregs;
    if ((uint16_t)registers[REG_CSGSFS] != USER_CODE_SEGMENT)
        refuse_at("a signal handler's return into 32-bit code cannot be counted", registers[REG_RIP]);
    call_stack_leave_handler(thread, stack_pointer);
    altstack_set(thread, context.uc_stack, registers[REG_RSP]);
    context.uc_stack = thread->host_altstack;
    resume_at(thread, &context, registers[REG_RIP], *context_mask(&context));
    return_from_signal(&context);
}
