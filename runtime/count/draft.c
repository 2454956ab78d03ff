#include "draft.h"

#include "regions.h"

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

void draft_read(struct draft *draft, uint64_t address)
{
    const struct region *region = region_of_code(address);
    draft->address = draft->readable_end = address;
    draft->size = draft->count = 0;
    draft->instructions[0].kind = INSTRUCTION_CUT_SHORT;
    if (!region)
        return;
    draft->object = region->object;
    draft->is_checked = region_may_change(region);
    size_t available = copy_code(draft, region);
    draft->readable_end += available;

    while (draft->count < MAX_BLOCK_INSTRUCTIONS && address + draft->size < region->end &&
           draft->size + MAX_INSTRUCTION_BYTES <= MAX_BLOCK_BYTES) {
        struct instruction *instruction = &draft->instructions[draft->count];
        decode_instruction(instruction, draft->bytes + draft->size, available - draft->size, address + draft->size,
                           draft->is_checked || launch.settings.simulates_caches);
        if (instruction->kind >= (draft->count ? INSTRUCTION_REPEAT : INSTRUCTION_CUT_SHORT))
            return;
        draft->count++;
        draft->size += instruction->length;
        if (instruction->kind != INSTRUCTION_PLAIN || (draft->is_checked && may_write_code(instruction)))
            return;
    }
}
