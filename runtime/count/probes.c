#include "probes.h"

#include "routines.h"
#include "simulate.h"

_Static_assert(MAX_PROBES > MAX_BLOCK_INSTRUCTIONS * (1 + MAX_ACCESSES), "room for a branch too");

static void add(struct probe_list *list, struct probe probe, const struct access *access)
{
    list->accesses[list->count] = access;
    list->probes[list->count++] = probe;
}

static bool is_register_plus_constant(const struct access *access)
{
    const struct memory_operand *operand = &access->operand;
    return !access->is_rip_relative && operand->base != NO_REGISTER && operand->index == NO_REGISTER &&
           !operand->is_32_bit;
}

static struct probe plan_access(const struct draft *draft, unsigned index, const struct access *access)
{
    const struct cache_geometry *caches = launch.settings.caches;
    /* No access may touch more than two lines. */
    unsigned size = MIN(access->size, MIN(caches[CACHE_D1].line_bytes, caches[CACHE_LL].line_bytes));
    struct probe probe = {access->is_write ? PROBE_WRITE : PROBE_READ, index, size, ACCESS_NOTED,
                          is_register_plus_constant(access) ? access->operand.displacement : 0};
    int64_t distance = (int64_t)(draft->instructions[index].target - draft->address);
    if (access->is_scattered) {
        probe.detail = ACCESS_UNKNOWN_ADDRESS;
    } else if (access->is_thread_local) {
        probe.detail = ACCESS_THREAD_LOCAL;
    } else if (access->is_rip_relative && distance == (int32_t)distance) {
        probe.detail = ACCESS_NEAR_BLOCK;
        probe.displacement = (int32_t)distance;
    }
    return probe;
}

static void plan_memory(struct probe_list *list, const struct draft *draft, unsigned index)
{
    const struct instruction *instruction = &draft->instructions[index];
    /* A fetch from the line that the last one ended in is a hit that changes nothing. */
    uint64_t line_bytes = launch.settings.caches[CACHE_I1].line_bytes;
    uint64_t before = instruction->address - 1;
    unsigned offset = instruction->address - draft->address;
    if (!index || before / line_bytes != (before + instruction->length) / line_bytes)
        add(list, (struct probe){PROBE_FETCH, index, instruction->length, offset, 0}, NULL);
    for (unsigned i = 0; i < instruction->access_count; i++)
        add(list, plan_access(draft, index, &instruction->accesses[i]), &instruction->accesses[i]);
}

static void plan_branch(struct probe_list *list, const struct draft *draft)
{
    const struct instruction *last = draft_last(draft);
    struct probe probe = {PROBE_CONDITIONAL, draft->count - 1, last->address - draft->address, 0, 0};
    if (last->kind == INSTRUCTION_INDIRECT_CALL || last->kind == INSTRUCTION_INDIRECT_JUMP)
        probe.kind = PROBE_INDIRECT;
    else if (last->kind != INSTRUCTION_BRANCH && last->kind != INSTRUCTION_RCX_BRANCH &&
             last->kind != INSTRUCTION_REPEAT)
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
    if (is_register_plus_constant(access)) {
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

void probes_emit_addresses(const struct probe_list *list, const struct draft *draft, unsigned index)
{
    const struct instruction *instruction = &draft->instructions[index];
    for (unsigned i = 0; i < list->count; i++)
        if (list->probes[i].instruction == index && list->accesses[i] && list->probes[i].detail <= ACCESS_THREAD_LOCAL)
            emit_note_address(list->accesses[i], instruction->target, STATE(addresses) + i * sizeof(uint64_t));
}

static void emit_note_outcome(const struct instruction *branch)
{
    struct code *code = &block_code;
    if (branch->kind == INSTRUCTION_BRANCH) {
        emit_set_if(code, STATE(is_taken), branch->condition);
    } else if (branch->kind == INSTRUCTION_RCX_BRANCH) { /* by trying it */
        emit_store(code, STATE(spill), RCX);
        emit_set_byte(code, STATE(is_taken), true);
        if (branch->has_32_bit_addresses)
            EMIT(code, 0x67);
        EMIT(code, 0xe0 | branch->condition, 0);
        uint8_t *skipped = code->next;
        emit_set_byte(code, STATE(is_taken), false);
        skipped[-1] = (uint8_t)(code->next - skipped);
        emit_load(code, RCX, STATE(spill));
    }
}

static void emit_simulator_call(struct code *code, const char *routine, uint32_t argument)
{
    EMIT(code, 0xb8 | RSI);
    emit_u32(code, argument);
    emit_call(code, (void *)cache_routine(routine));
}

static void emit_tick(void)
{
    EMIT(&block_code, 0x48, 0x83, 0xc2, 2); /* add rdx, 2 */
}

/* For an access whose address is known now. Lines before `first` have just been used. */
static void emit_known_access(const struct probe *probe, uint64_t address, uint64_t first, uint32_t counter)
{
    enum cache_level level = probe->kind == PROBE_FETCH ? CACHE_I1 : CACHE_D1;
    const uint8_t *slow = call_code.next;
    emit_constant(&call_code, RDI, address);
    emit_simulator_call(&call_code, level == CACHE_I1 ? routine_simulate_fetch : routine_simulate_data,
                        pack_probe(probe, counter));
    uint64_t line_bytes = launch.settings.caches[level].line_bytes;
    for (uint64_t line = first / line_bytes; line <= (address + probe->size - 1) / line_bytes; line++) {
        uint32_t entry =
            STATE(recent_lines) + (level * RECENT_LINES + line % RECENT_LINES) * sizeof(struct cached_line);
        emit_tick();
        emit_constant(&block_code, RSI, line);
        emit_compare(&block_code, entry, RSI);
        emit_jump(&block_code, IF_NOT_EQUAL, slow);
        emit_store(&block_code, entry + offsetof(struct cached_line, used), RDX);
    }
    emit_jump(&call_code, ALWAYS, block_code.next);
}

/* As simulate_conditional() in simulate.c. */
static void emit_conditional(uint64_t address, uint32_t counter)
{
    struct code *code = &block_code;
    uint32_t states = STATE(branch_states) + (address % (1U << BRANCH_ADDRESS_BITS) << BRANCH_HISTORY_BITS);
    emit_load(code, RDI, STATE(branch_history));
    EMIT(code, 0x65, 0x0f, 0xb6, 0x0c, 0x25); /* movzx ecx, byte gs:[is_taken] */
    emit_u32(code, STATE(is_taken));
    EMIT(code, 0x8d, 0x34, 0x79, 0x83, 0xe6, (1 << BRANCH_HISTORY_BITS) - 1); /* lea esi, [rcx + rdi * 2]; and esi */
    emit_store(code, STATE(branch_history), RSI);
    EMIT(code, 0x65, 0x02, 0x8f); /* add cl, gs:[rdi + states] */
    emit_u32(code, states);
    EMIT(code, 0xc1, 0xe1, 2, 0xb8 | RSI); /* shl ecx, 2; mov esi, BRANCH_TRANSITIONS */
    emit_u32(code, BRANCH_TRANSITIONS);
    EMIT(code, 0xd3, 0xee, 0x89, 0xf1, 0x83, 0xe1, 6); /* shr esi, cl; mov ecx, esi; and ecx, 6 */
    EMIT(code, 0x65, 0x88, 0x8f);                      /* mov gs:[rdi + states], cl */
    emit_u32(code, states);
    EMIT(code, 0x83, 0xe6, 1); /* and esi, 1 */
    emit_add_register(code, counter + sizeof(uint64_t), RSI);
    emit_add_register(code, STATE(totals.simulated[EVENT_BCM]), RSI);
}

/* The first byte's line chooses the entry and the last byte's is compared, so an access that spans two never passes. */
static void emit_data(const struct probe *probe, unsigned index, uint32_t counter)
{
    struct code *code = &block_code;
    unsigned line_bits = __builtin_ctz(launch.settings.caches[CACHE_D1].line_bytes);
    emit_load(code, RDI, STATE(addresses) + index * sizeof(uint64_t));
    if (probe->displacement)
        emit_address(code, RDI, &(struct memory_operand){RDI, NO_REGISTER, .displacement = probe->displacement});
    if (probe->detail == ACCESS_THREAD_LOCAL) {
        emit_load(code, RSI, STATE(fs_base));
        EMIT(code, 0x48, 0x01, 0xf7); /* add rdi, rsi */
    }
    emit_tick();
    EMIT(code, 0x48, 0x8d, 0x77, probe->size - 1);     /* lea rsi, [rdi + size - 1] */
    EMIT(code, 0x48, 0xc1, 0xee, line_bits);           /* shr rsi, line_bits */
    EMIT(code, 0x89, 0xf9, 0xc1, 0xe9, line_bits - 4); /* mov ecx, edi; shr ecx, to leave 16 bytes for each line */
    EMIT(code, 0x81, 0xe1);                            /* and ecx */
    emit_u32(code, (RECENT_LINES - 1) * sizeof(struct cached_line));
    EMIT(code, 0x65, 0x48, 0x39, 0xb1); /* cmp gs:[rcx + line], rsi */
    emit_u32(code, STATE(recent_lines[CACHE_D1][0].line));
    emit_jump(code, IF_NOT_EQUAL, call_code.next);
    EMIT(code, 0x65, 0x48, 0x89, 0x91); /* mov gs:[rcx + used], rdx */
    emit_u32(code, STATE(recent_lines[CACHE_D1][0].used));
    emit_simulator_call(&call_code, routine_simulate_data, pack_probe(probe, counter));
    emit_jump(&call_code, ALWAYS, code->next);
}

static void emit_totals(const struct probe_list *list, const struct draft *draft, const struct block_record *block)
{
    uint8_t runs[COUNT_EVENTS] = {0};
    for (unsigned i = 0; i < list->count; i++)
        runs[list->probes[i].kind]++;
    for (unsigned event = EVENT_IR + 1; event < COUNT_EVENTS; event++)
        if (runs[event])
            emit_add(&block_code, STATE(totals.simulated) + event * sizeof(uint64_t), runs[event]);
    if (draft_last(draft)->kind < INSTRUCTION_CALL) {
        emit_add(&block_code, block->counter, 1);
        emit_add(&block_code, STATE(totals.stripes), block->instruction_count);
    }
}

void probes_emit_simulation(const struct probe_list *list, const struct draft *draft, const struct block_record *block)
{
    struct code *code = &block_code;
    if (launch.settings.simulates_branches)
        emit_note_outcome(draft_last(draft));
    emit_store(code, STATE(tripwire), RSP);
    emit_load(code, RSP, STATE(stack));
    EMIT(code, 0x50, 0x51, 0x52, 0x56, 0x57, 0x9f, 0x0f, 0x90, 0xc0); /* push rax, rcx, rdx, rsi, rdi; lahf; seto al */
    emit_load(code, RDX, STATE(access_clock));
    emit_totals(list, draft, block);
    for (unsigned i = 0; i < list->count; i++) {
        const struct probe *probe = &list->probes[i];
        uint32_t counter = probe_counter(block, i);
        uint64_t fetched = block->address + probe->detail;
        uint64_t accessed = block->address + probe->displacement;
        if (probe->kind == PROBE_FETCH)
            emit_known_access(probe, fetched, fetched + (probe->instruction ? probe->size - 1 : 0), counter);
        else if (probe->kind == PROBE_CONDITIONAL)
            emit_conditional(block->address + probe->size, counter);
        else if (probe->detail == ACCESS_NEAR_BLOCK)
            emit_known_access(probe, accessed, accessed, counter);
        else if (probe->kind != PROBE_INDIRECT && probe->detail != ACCESS_UNKNOWN_ADDRESS)
            emit_data(probe, i, counter);
    }
    emit_store(code, STATE(access_clock), RDX);
    EMIT(code, 0x04, 0x7f, 0x9e, 0x5f, 0x5e, 0x5a, 0x59, 0x58); /* add al, 0x7f; sahf; pop them again */
    emit_load(code, RSP, STATE(tripwire));
}
