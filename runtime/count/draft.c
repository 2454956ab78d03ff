#include "draft.h"

#include "regions.h"

#define END_BRANCH "\xf3\x0f\x1e\xfa"

/* Copies what is executable from `address` on, and returns its size. */
static size_t copy_code(struct draft *draft, const struct region *region)
{
    uint64_t end = region->end;
    const struct region *next = end - draft->address < MAX_BLOCK_BYTES ? region_of_code(end) : NULL;
    if (next) {
        end = next->end;
        draft->is_checked |= region_may_change(next);
    }
    size_t size = MIN(end - draft->address, MAX_BLOCK_BYTES);
    return size - guest_copy(draft->bytes, (const void *)draft->address, size);
}

/* Such an instruction could change the next one. */
static bool may_write_code(const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->access_count; i++)
        if (instruction->accesses[i].is_write && instruction->accesses[i].operand.base != RSP)
            return true;
    return false;
}

/* A call of a stub that only jumps through the GOT becomes a call through the GOT, which spares a frame. */
static void absorb_stub(struct draft *draft, struct instruction *call)
{
    const struct region *region = region_of_code(call->target);
    uint8_t bytes[16];
    if (settings_simulate(&launch.settings) || !region || region->object != draft->object ||
        region_may_change(region) || !(place_at(call->target).flags & FUNCTION_STUBS) ||
        !guest_read(bytes, call->target, sizeof bytes))
        return;
    unsigned skipped = memcmp(bytes, END_BRANCH, strlen(END_BRANCH)) == 0 ? strlen(END_BRANCH) : 0;
    struct instruction jump;
    decode_instruction(&jump, bytes + skipped, sizeof bytes - skipped, call->target + skipped, false);
    if (jump.kind != INSTRUCTION_INDIRECT_JUMP || !jump.is_rip_relative || jump.is_thread_local)
        return;
    *call = (struct instruction){.address = call->address,
                                 .target = jump.target,
                                 .kind = INSTRUCTION_INDIRECT_CALL,
                                 .length = call->length,
                                 .is_rip_relative = true};
    draft->stub_instructions = skipped ? 2 : 1;
}

/* Whether the next instruction is in a restartable sequence. */
static bool meets_sequence(struct draft *draft)
{
    const struct sequence *sequence = sequence_from(draft->address + draft->size);
    if (!sequence || sequence->start > draft->address + draft->size)
        return false;
    if (!draft->count)
        draft->sequence = *sequence;
    return true;
}

void draft_read(struct draft *draft, uint64_t address)
{
    const struct region *region = region_of_code(address);
    draft->address = draft->readable_end = address;
    draft->size = draft->count = draft->stub_instructions = 0;
    draft->instructions[0].kind = INSTRUCTION_CUT_SHORT;
    draft->sequence = (struct sequence){0};
    if (!region)
        return;
    draft->object = region->object;
    draft->is_checked = region_may_change(region);
    size_t available = copy_code(draft, region);
    draft->readable_end += available;

    while (draft->count < MAX_BLOCK_INSTRUCTIONS && address + draft->size < region->end &&
           draft->size + MAX_INSTRUCTION_BYTES <= MAX_BLOCK_BYTES) {
        if (meets_sequence(draft) && draft->count)
            return;
        struct instruction *instruction = &draft->instructions[draft->count];
        decode_instruction(instruction, draft->bytes + draft->size, available - draft->size, address + draft->size,
                           draft->is_checked || launch.settings.simulates_caches);
        if (instruction->kind >= (draft->count ? INSTRUCTION_REPEAT : INSTRUCTION_CUT_SHORT))
            return;
        sequences_consider(instruction->constant, instruction->address);
        draft->count++;
        draft->size += instruction->length;
        if (instruction->kind == INSTRUCTION_CALL && draft->count + 2 <= MAX_BLOCK_INSTRUCTIONS)
            absorb_stub(draft, instruction);
        if (instruction->kind != INSTRUCTION_PLAIN || draft->sequence.end ||
            (draft->is_checked && may_write_code(instruction)))
            return;
    }
}
