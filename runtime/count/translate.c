#include "translate.h"

#include "call_stack.h"
#include "emit_block.h"
#include "monitor.h"
#include "routines.h"
#include "signals.h"
#include "zydis.h"

#define VSYSCALL_ADDRESS UINT64_C(0xffffffffff600000)

enum {
    MAX_TRACE_BLOCKS = 16
};

static struct draft draft;

static void raise_for_draft(struct thread *thread)
{
    const struct instruction *first = &draft.instructions[0];
    if (first->kind == INSTRUCTION_UNSUPPORTED)
        refuse_at(first->objection, draft.address);
    if (draft.address - VSYSCALL_ADDRESS < PAGE_BYTES)
        refuse_at("the obsolete vsyscall page cannot be counted", draft.address);
    if (first->kind == INSTRUCTION_INVALID) {
        char text[160] = "got SIGILL for an instruction that is invalid, or newer than the decoder, at 0x";
        append_number(text, sizeof text, draft.address, 16);
        monitor_tell(MESSAGE_WARNING, 0, text);
        signals_raise_fault(thread, SIGILL, ILL_ILLOPN, draft.address);
    } else if (region_of_code(draft.readable_end)) {
        signals_raise_fault(thread, SIGBUS, BUS_ADRERR, draft.readable_end);
    } else {
        bool is_mapped = SYS(msync, ALIGN_DOWN(draft.readable_end, PAGE_BYTES), PAGE_BYTES, 0) == 0;
        signals_raise_fault(thread, SIGSEGV, is_mapped ? SEGV_ACCERR : SEGV_MAPERR, draft.readable_end);
    }
}

/* What a block falls through to is translated at once and placed behind it, as in the program. */
static struct block *translate_trace(struct thread *thread, uint64_t address)
{
    struct block *trace[MAX_TRACE_BLOCKS];
    unsigned count = 0;
    struct place place = place_at(address);
    draft_read(&draft, address);
    if (!draft.count) {
        raise_for_draft(thread);
        return NULL;
    }
    for (;;) {
        struct block *block = trace[count++] = emit_block(&draft, &place);
        if (!falls_through(draft_last(&draft)))
            break;
        address += draft.size;
        bool goes_on = count < MAX_TRACE_BLOCKS && address < place.end && !block_find(address) &&
                       draft_last(&draft)->kind != INSTRUCTION_TRAP;
        if (goes_on)
            draft_read(&draft, address);
        if (!goes_on || !draft.count) {
            emit_linked_jump(&block_code, ALWAYS, block, LINK_ONWARD, address);
            break;
        }
    }
    while (count)
        block_publish(trace[--count]);
    return trace[0];
}

static bool can_revive(const struct block *block)
{
    const struct block_record *record = block_record_of(block);
    const struct region *region = region_of_code(block->address);
    const struct sequence *sequence = sequence_from(block->address);
    uint64_t end = block_instruction_address(block, record->instruction_count);
    return block->is_checked && !block->is_stale && region && region->object == record->head.object &&
           region_of_code(end - 1) && (!sequence || sequence->start >= end);
}

struct block *translate(struct thread *thread, uint64_t address)
{
    sequences_notice_current(thread, address);
    struct block *block = block_find(address);
    if (block && block->is_retired && can_revive(block))
        block_revive(block);
    if (block && !block->is_retired)
        return block;
    zydis_enter();
    block = translate_trace(thread, address);
    zydis_leave();
    return block;
}

static bool is_way_back(const struct thread *thread, const struct place *to)
{
    const struct call_frame *top = call_stack_top(thread);
    if (!top->tail_calls)
        return false;
    uint64_t caller = block_with_id(link_with_id(top->link)->block)->address;
    return caller >= to->start && caller < to->end;
}

/* Returns code that accounts for a jump to another function, and then goes on to `destination`. */
static const uint8_t *emit_transfer(const struct thread *thread, const struct link *jump, const uint8_t *destination)
{
    const struct block *block = block_with_id(jump->block);
    struct place from = place_at(block_instruction_address(block, block_record_of(block)->instruction_count - 1));
    struct place to = place_at(jump->target);
    struct link link = link_from(block, LINK_TAIL_CALL, jump->target);
    if (is_tail_call(&from, &to, jump->target))
        link_add_arc(&link);
    else if (to.start != from.start && is_way_back(thread, &to))
        link.kind = LINK_BACK;
    else
        return destination;

    link.code = jump->code;
    cache_check_room();
    return emit_exit_to(&call_code, routine_exit, link_new(link));
}

const uint8_t *translate_link(struct thread *thread, struct link *link)
{
    uint8_t *field = cache + link->code;
    if (jump_destination(field) < call_code.limit) /* another thread was first */
        return jump_destination(field);
    const struct block *block = translate(thread, link->target);
    if (!block)
        return NULL;
    const uint8_t *destination = cache + block->code;
    if (link->kind == LINK_BRANCH)
        destination = emit_transfer(thread, link, destination);
    patch_jump(field, destination);
    return destination;
}
