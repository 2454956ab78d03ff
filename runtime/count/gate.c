/* Where translated code comes for all that it cannot do itself. */
#include "cache.h"
#include "call_stack.h"
#include "client_request.h"
#include "cpu_level.h"
#include "fast_paths.h"
#include "routines.h"
#include "rseq.h"
#include "signals.h"
#include "syscalls.h"
#include "tally.h"
#include "translate.h"

/* Goes on at `code`; or, if a fault was raised instead, at the point where it is delivered. */
static void go_to_code(struct thread *thread, const uint8_t *code, uint64_t address)
{
    thread->state->target = address;
    thread->state->next = code ? (uint64_t)code : cache_routine(routine_resume);
}

static void go_to(struct thread *thread, uint64_t address)
{
    const struct block *block = block_find(address);
    if (!block || block->is_retired) {
        lock();
        block = translate(thread, address);
        unlock();
    }
    go_to_code(thread, block ? cache + block->code : NULL, address);
}

/* A link that has no arc is a plain jump. */
static struct link describe_edge(const struct thread *thread, const struct link *branch, uint64_t target,
                                 uint64_t stack_pointer)
{
    struct link edge = *branch;
    edge.target = target;
    struct place from = place_at(branch->return_address - 1);
    struct place to = place_at(target);
    const struct call_frame *top = call_stack_top(thread);
    if (branch->kind == LINK_FORWARD && top->arc && link_with_id(top->link)->is_passing) {
        edge.block = link_with_id(top->link)->block;
        /* A stub that has pushed two words is on its way to have its symbol bound. */
        if (from.flags & FUNCTION_STUBS && stack_pointer + 2 * sizeof(uint64_t) == top->stack_pointer)
            place_mark_resolver(target);
    } else if (branch->kind != LINK_INDIRECT_CALL) {
        edge.kind = LINK_INDIRECT_JUMP;
        if (!is_tail_call(&from, &to, target))
            return edge;
    }
    link_add_arc(&edge);
    return edge;
}

/* Also sets the way on. */
static struct link *find_edge(struct thread *thread, const struct link *branch, uint64_t stack_pointer, bool needs_gate)
{
    uint64_t target = thread->state->target;
    const struct call_frame *top = call_stack_top(thread);
    bool forwards = branch->kind == LINK_FORWARD && top->arc && link_with_id(top->link)->is_passing;
    uint32_t key = forwards ? top->arc + 1 : link_id(branch);
    struct link *edge = edge_find(key, target);
    if (edge) {
        go_to_code(thread, cache + edge->code, target);
        return edge;
    }
    lock();
    struct link added = describe_edge(thread, branch, target, stack_pointer);
    const struct block *block = translate(thread, target);
    added.code = block ? block->code : cache_offset(emit_exit(link_new((struct link){target, .kind = LINK_DISPATCH})));
    added.needs_gate = needs_gate || added.toggles || (branch->kind == LINK_FORWARD && !forwards);
    edge = edge_add(added, key);
    unlock();
    go_to_code(thread, block ? cache + block->code : NULL, target);
    return edge;
}

/* A jump may be a switch of stacks, in the form of a return. True if it was. */
static bool follow_stack(struct thread *thread, const struct link *jump, uint64_t stack_pointer)
{
    uint64_t slot = stack_pointer - sizeof(uint64_t);
    const struct call_frame *top = call_stack_top(thread);
    if (top->stack_pointer == slot && top->return_address == thread->state->target) {
        call_stack_unwind(thread, stack_pointer);
        return true;
    }
    const struct link *edge = edge_find(link_id(jump), thread->state->target);
    bool is_ordinary = edge && !edge->needs_gate && top->stack_pointer >= stack_pointer;
    if (!is_ordinary && call_stack_resume(thread, slot, thread->state->target))
        return true;
    call_stack_leave_for(thread, stack_pointer);
    return false;
}

static void take_indirect_branch(struct thread *thread, struct link *branch, uint64_t stack_pointer)
{
    bool has_returned = branch->kind == LINK_INDIRECT_JUMP && follow_stack(thread, branch, stack_pointer);
    struct link *edge = find_edge(thread, branch, stack_pointer, has_returned);
    if (edge->kind == LINK_INDIRECT_CALL)
        call_stack_call(thread, edge, (uint64_t *)stack_pointer);
    else if (edge->kind == LINK_FORWARD)
        call_stack_forward(thread, edge);
    else if (edge->arc && !has_returned)
        call_stack_tail_call(thread, edge);
    fast_path_consider(branch, edge);
}

static void take_direct_branch(struct thread *thread, struct link *link, uint64_t stack_pointer)
{
    if (link->kind == LINK_CALL) {
        call_stack_call(thread, link, (uint64_t *)stack_pointer);
    } else if (link->kind == LINK_TAIL_CALL) {
        call_stack_leave_for(thread, stack_pointer);
        call_stack_tail_call(thread, link);
    } else if (call_stack_top(thread)->tail_calls) {
        call_stack_pop(thread);
    }
    go_to(thread, link->target);
    fast_path_consider(link, link);
}

static void take_return(struct thread *thread, const struct link *link, struct registers *registers)
{
    uint64_t *slot = (uint64_t *)registers->general[RSP];
    const struct call_frame *top = call_stack_top(thread);
    bool is_expected = top->stack_pointer == (uint64_t)slot && top->return_address == thread->state->target;
    uint64_t host_return_address = top->host_return_address;
    if (top->stack_pointer == (uint64_t)slot)
        call_stack_unwind(thread, (uint64_t)slot + 1);
    else if (!call_stack_resume(thread, (uint64_t)slot, thread->state->target))
        call_stack_leave_for(thread, (uint64_t)slot + 1);
    if (is_expected && !link->return_address) {
        *slot = host_return_address;
        thread->state->next = cache_routine(routine_plain_return);
        return;
    }
    registers->general[RSP] += sizeof *slot + link->return_address;
    go_to(thread, thread->state->target);
}

static void take_counted_link(struct thread *thread, struct link *link, struct registers *registers)
{
    tally_block(thread, link);
    switch (link->kind) {
    case LINK_CALL:
        take_direct_branch(thread, link, registers->general[RSP]);
        break;
    case LINK_INDIRECT_CALL:
    case LINK_INDIRECT_JUMP:
    case LINK_FORWARD:
        take_indirect_branch(thread, link, registers->general[RSP]);
        break;
    case LINK_RETURN_AND_POP:
        take_return(thread, link, registers);
        break;
    case LINK_SYSCALL:
        if (syscall_run(thread, registers, link->return_address)) {
            go_to(thread, link->return_address);
        } else {
            tally_take_back(thread, link);
            go_to_code(thread, NULL, block_with_id(link->block)->address);
        }
        break;
    case LINK_CPUID:
        cpu_level_answer(registers);
        break;
    case LINK_CLIENT_REQUEST:
        client_request_run(thread, registers);
        break;
    default:
        break;
    }
}

static void take_exit(struct thread *thread, struct link *link)
{
    lock();
    if (link->kind == LINK_STALE) {
        block_with_id(link->block)->is_stale = true;
        sequences_forget(link->target, link->target + 1);
        if (block_find(link->target) == block_with_id(link->block))
            block_retire(block_with_id(link->block));
        unlock();
        go_to(thread, link->target);
        return;
    }
    go_to_code(thread, translate_link(thread, link), link->target);
    unlock();
}

static void take_abort(struct thread *thread, const struct link *link, const struct registers *registers)
{
    const struct block *block = block_with_id(link->block);
    tally_cut_short(thread, block, (struct stop){.rcx = registers->general[RCX], .flags = registers->flags});
    if (rseq_abort(thread, link->signature)) {
        go_to(thread, link->target);
        return;
    }
    signals_raise_fault(thread, SIGSEGV, SI_KERNEL, 0);
    go_to_code(thread, NULL, block->address);
}

void gate_handle(struct registers *registers)
{
    struct thread *thread = current_thread();
    struct link *link = link_with_id((uint32_t)registers->link);
    switch (link->kind) {
    case LINK_RESUME:
        go_to(thread, thread->state->target);
        break;
    case LINK_DISPATCH:
        go_to(thread, link->target);
        break;
    case LINK_STALE:
    case LINK_ONWARD:
    case LINK_BRANCH:
        take_exit(thread, link);
        break;
    case LINK_ABORT:
        take_abort(thread, link, registers);
        break;
    case LINK_TAIL_CALL:
    case LINK_BACK:
        take_direct_branch(thread, link, registers->general[RSP]);
        break;
    case LINK_RETURN_TO_CALLER:
        take_return(thread, link, registers);
        break;
    case LINK_REPEAT:
        tally_repeat(thread, block_with_id(link->block), registers, (unsigned)link->target);
        break;
    default:
        take_counted_link(thread, link, registers);
    }
    if (thread->state->has_entered_kernel)
        rseq_leave_gate(thread);
}
