#include "probes.h"

_Static_assert(MAX_PROBES > MAX_BLOCK_INSTRUCTIONS * (1 + MAX_ACCESSES), "room for a branch too");

static void add(struct probe_list *list, struct probe probe, const struct access *access)
{
    list->accesses[list->count] = access;
    list->probes[list->count++] = probe;
}

static void plan_memory(struct probe_list *list, const struct draft *draft, unsigned index)
{
    const struct instruction *instruction = &draft->instructions[index];
    /* A fetch from the line that the last one ended in is a hit that changes nothing. */
    uint64_t line_bytes = launch.settings.caches[CACHE_I1].line_bytes;
    if (!index ||
        (instruction->address - 1) / line_bytes != (instruction->address + instruction->length - 1) / line_bytes)
        add(list, (struct probe){PROBE_FETCH, index, instruction->length, instruction->address - draft->address}, NULL);
    for (unsigned i = 0; i < instruction->access_count; i++) {
        const struct access *access = &instruction->accesses[i];
        unsigned detail = access->is_scattered      ? ACCESS_UNKNOWN_ADDRESS
                          : access->is_thread_local ? ACCESS_THREAD_LOCAL
                                                    : 0;
        /* So that no access touches more than two lines. */
        unsigned size = MIN(access->size, MIN(launch.settings.caches[CACHE_D1].line_bytes,
                                              launch.settings.caches[CACHE_LL].line_bytes));
        add(list, (struct probe){access->is_write ? PROBE_WRITE : PROBE_READ, index, size, detail}, access);
    }
}

static void plan_branch(struct probe_list *list, const struct draft *draft)
{
    const struct instruction *last = draft_last(draft);
    struct probe probe = {PROBE_CONDITIONAL, draft->count - 1, last->address - draft->address, BRANCH_ON_FLAGS};
    if (last->kind == INSTRUCTION_RCX_BRANCH)
        probe.detail = last->condition;
    else if (last->kind == INSTRUCTION_INDIRECT_CALL || last->kind == INSTRUCTION_INDIRECT_JUMP)
        probe.kind = PROBE_INDIRECT;
    else if (last->kind != INSTRUCTION_BRANCH && last->kind != INSTRUCTION_REPEAT)
        return;
    add(list, probe, NULL);
}

void probes_plan(struct probe_list *list, const struct draft *draft)
{
    list->count = 0;
    for (unsigned i = 0; i < draft->count && launch.settings.simulates_caches; i++)
        plan_memory(list, draft, i);
    if (launch.settings.simulates_branches)
        plan_branch(list, draft);
}

static void emit_note_address(const struct access *access, uint64_t absolute, uint32_t slot)
{
    const struct memory_operand *operand = &access->operand;
    if (!access->is_rip_relative && operand->base != NO_REGISTER && operand->index == NO_REGISTER &&
        !operand->displacement && !operand->is_32_bit) {
        emit_store(&block_code, slot, operand->base);
        return;
    }
    emit_store(&block_code, STATE(spill), RAX);
    if (access->is_rip_relative)
        emit_constant(&block_code, RAX, absolute);
    else
        emit_address(&block_code, RAX, operand);
    emit_store(&block_code, slot, RAX);
    emit_load(&block_code, RAX, STATE(spill));
}

void probes_emit(const struct probe_list *list, const struct draft *draft, unsigned index)
{
    const struct instruction *instruction = &draft->instructions[index];
    for (unsigned i = 0; i < list->count; i++)
        if (list->probes[i].instruction == index && list->accesses[i] && !list->accesses[i]->is_scattered)
            emit_note_address(list->accesses[i], instruction->target, STATE(addresses) + i * sizeof(uint64_t));
    if (launch.settings.simulates_branches && instruction->kind == INSTRUCTION_BRANCH)
        emit_set_if(&block_code, STATE(is_taken), instruction->condition);
}
