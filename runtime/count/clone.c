#include "clone.h"

#include "call_stack.h"
#include "journal.h"
#include "monitor.h"
#include "routines.h"
#include "signal_actions.h"
#include "signals.h"

#include <linux/sched.h>

struct clone_request {
    uint64_t flags, stack, tls;
    long number;
    uint64_t arguments[5];
    struct clone_args *extended; /* our copy of clone3()'s, or NULL */
};

/* What a child of fork() needs of the shared memory, which its parent goes on changing. */
struct inheritance {
    struct journal_header header;
    struct thread_state state;
    char frames[];
};

/* The kernel checks the rest. */
static long read_request(struct clone_request *request, void *scratch, long number, const uint64_t arguments[6])
{
    if (number == SYS_clone) {
        *request = (struct clone_request){(uint32_t)arguments[0], arguments[1], arguments[4], .number = number};
        memcpy(request->arguments, arguments, sizeof request->arguments);
    } else if (number == SYS_clone3) {
        struct clone_args *copy = scratch;
        if (arguments[1] < CLONE_ARGS_SIZE_VER0 || arguments[1] > PAGE_BYTES)
            return arguments[1] > PAGE_BYTES ? -E2BIG : -EINVAL;
        if (!guest_read(copy, arguments[0], arguments[1]))
            return -EFAULT;
        if (!copy->stack != !copy->stack_size)
            return -EINVAL;
        *request = (struct clone_request){copy->flags, copy->stack + copy->stack_size, copy->tls,
                                          number,      {(uint64_t)copy, arguments[1]}, copy};
    } else {
        uint64_t flags = SIGCHLD | (number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0);
        *request = (struct clone_request){flags, .number = SYS_clone, .arguments = {flags}};
    }
    return 0;
}

/* With a `top` of 0, the child goes on on this stack. */
static void set_host_stack(struct clone_request *request, uint64_t top)
{
    if (!request->extended) {
        request->arguments[1] = top;
        return;
    }
    request->extended->stack_size = top ? PAGE_BYTES : 0;
    request->extended->stack = top - request->extended->stack_size;
}

static void report_end(struct thread *thread)
{
    call_stack_end(thread);
    if (launch.settings.separates_threads) {
        lock();
        monitor_ask(MESSAGE_THREAD_END, thread->slot, NULL, -1, NULL);
        unlock();
    }
    thread->state->totals.tid = 0;
}

void clone_child_main(struct thread *thread)
{
    thread_attach(thread);
    if (thread->starts_without_handlers)
        signal_actions_start(thread->group);
    signals_set_mask(thread->first_mask);
    enter_guest((struct registers *)thread->state->stack - 1);
}

static void inherit_from(struct thread *child, const struct thread *parent, const struct clone_request *request)
{
    child->state->fs_base = request->flags & CLONE_SETTLS ? request->tls : parent->state->fs_base;
    child->starts_without_handlers = request->flags & CLONE_CLEAR_SIGHAND;
    child->is_freed_by_parent = request->flags & CLONE_VFORK;
    if (request->flags & CLONE_SIGHAND) {
        child->group = parent->group;
    } else {
        child->own_group = *parent->group;
        child->state->totals.is_collecting = parent->state->totals.is_collecting;
    }
    if (request->flags & CLONE_VFORK)
        child->guest_altstack = parent->guest_altstack;
}

static long start_thread(struct thread *parent, const struct registers *registers, struct clone_request *request,
                         uint64_t next_address, uint64_t guest_mask)
{
    lock();
    struct thread *child = thread_new();
    if (child)
        inherit_from(child, parent, request);
    unlock();
    if (!child)
        refuse("the program has more threads at once than the 8192 that can be counted");
    child->first_mask = guest_mask;
    struct registers *first = thread_first_registers(child, next_address);
    memcpy(first->general, registers->general, sizeof first->general);
    first->flags = registers->flags;
    first->general[RAX] = 0;
    if (request->stack)
        first->general[RSP] = request->stack;

    set_host_stack(request, ALIGN_DOWN((uint64_t)first, 16));
    long result = clone_on_stack(request->number, request->arguments, child);
    if (is_error(result) || request->flags & CLONE_VFORK) {
        report_end(child);
        PUBLISH(child->is_in_use, false);
    }
    return result;
}

static void become_own_process(struct thread *thread, const struct inheritance *inheritance, size_t frame_bytes)
{
    thread->own_group = *thread->group;
    thread->group = &thread->own_group;
    monitor_use_group(thread->group);
    journal_open(monitor_introduce(thread->group), &inheritance->header);
    threads_remap(thread);
    journal_close_file();
    memcpy(thread->state, &inheritance->state, thread_state_bytes());
    memcpy((void *)thread->state->totals.bottom, inheritance->frames, frame_bytes);
    thread->state->totals.number = 1;
    thread->is_freed_by_parent = false;
    thread_attach(thread);
    monitor_use_group(NULL);
    call_stack_reopen(thread);
}

static long start_process(struct thread *thread, struct registers *registers, struct clone_request *request)
{
    if (request->flags & CLONE_FILES)
        refuse("a child that shares its parent's files but not its memory cannot be counted");
    const struct thread_totals *totals = &thread->state->totals;
    size_t frames_size = totals->top - totals->bottom + frame_bytes(&launch.settings);
    lock();
    struct inheritance *inheritance = reserve_memory(0, sizeof *inheritance + frames_size);
    inheritance->header = *journal;
    memcpy(&inheritance->state, thread->state, thread_state_bytes());
    memcpy(inheritance->frames, (const void *)totals->bottom, frames_size);

    set_host_stack(request, 0);
    const uint64_t *arguments = request->arguments;
    long result =
        SYS_WITH_SIX(request->number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], 0);
    if (result == 0) {
        become_own_process(thread, inheritance, frames_size);
        if (request->flags & CLONE_CLEAR_SIGHAND)
            signal_actions_start(thread->group);
        if (request->stack)
            registers->general[RSP] = request->stack;
        if (request->flags & CLONE_SETTLS)
            thread->state->fs_base = request->tls;
    }
    SYS(munmap, inheritance, sizeof *inheritance + frames_size);
    unlock();
    return result;
}

long clone_syscall(struct thread *thread, struct registers *registers, long number, const uint64_t arguments[6],
                   uint64_t next_address)
{
    struct clone_request request;
    long result = read_request(&request, thread->scratch, number, arguments);
    if (result < 0)
        return result;
    uint64_t guest_mask;
    if (!signals_block(thread, &guest_mask))
        return SYSCALL_NOT_STARTED;
    result = request.flags & CLONE_VM ? start_thread(thread, registers, &request, next_address, guest_mask)
                                      : start_process(thread, registers, &request);
    signals_set_mask(guest_mask);
    return result;
}

long exit_syscall(struct thread *thread, long status)
{
    uint64_t guest_mask;
    if (!signals_block(thread, &guest_mask))
        return SYSCALL_NOT_STARTED;
    if (thread->is_freed_by_parent)
        exit_thread(&(int){0}, status);
    report_end(thread);
    /* A slot that holds the signal actions of other threads is never freed. */
    exit_thread(thread->group == &thread->own_group ? &(int){0} : &thread->is_in_use, status);
}
