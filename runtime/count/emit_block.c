#include "emit_block.h"

#include "fast_paths.h"
#include "journal.h"
#include "probes.h"
#include "routines.h"

static struct probe_list probes;

bool falls_through(const struct instruction *last)
{
    return last->kind != INSTRUCTION_JUMP && last->kind != INSTRUCTION_INDIRECT_JUMP &&
           last->kind != INSTRUCTION_RETURN && last->kind != INSTRUCTION_TRANSACTION &&
           last->kind != INSTRUCTION_SYSCALL;
}

void emit_linked_jump(struct code *code, unsigned condition, const struct block *block, enum link_kind kind,
                      uint64_t target)
{
    const struct block *known = target == block->address ? block : block_find(target);
    if (known && !known->is_retired && kind == LINK_ONWARD) {
        emit_jump(code, condition, cache + known->code);
        return;
    }
    uint32_t link = link_new((struct link){.target = target, .block = block_id(block), .kind = kind});
    link_with_id(link)->code = cache_offset(emit_jump(code, condition, emit_exit(link)));
}

static void emit_end_of_check(struct code *code)
{
    EMIT(code, 0x04, 0x7f, 0x9e); /* add al, 0x7f; sahf */
    emit_load(code, RAX, STATE(second_spill));
    emit_load(code, RCX, STATE(spill));
}

/* Compares the program's code with what was translated. It borrows RAX for the flags and RCX for the address. */
static void emit_check(const struct draft *draft, const struct block *block)
{
    const uint8_t *stale = exit_code.next;
    emit_end_of_check(&exit_code);
    emit_exit(link_new((struct link){.target = draft->address, .block = block_id(block), .kind = LINK_STALE}));

    struct code *code = &block_code;
    emit_store(code, STATE(spill), RCX);
    emit_store(code, STATE(second_spill), RAX);
    EMIT(code, 0x9f, 0x0f, 0x90, 0xc0); /* lahf; seto al */
    emit_constant(code, RCX, draft->address + 128);
    /* Aligned, since the program may have alignment checking on. */
    for (unsigned offset = 0, step; offset < draft->size; offset += step) {
        step = 4;
        while ((draft->address + offset) % step || offset + step > draft->size)
            step /= 2;
        if (step == 2)
            EMIT(code, 0x66);
        EMIT(code, step == 1 ? 0x80 : 0x81, 0x79, offset - 128); /* cmp [rcx + offset - 128], bytes */
        emit_bytes(code, draft->bytes + offset, step);
        emit_jump(code, IF_NOT_EQUAL, stale);
    }
    emit_end_of_check(code);
}

/* The running total is striped, because each addition to one word would wait for the last. */
static void emit_count(const struct block_record *record, bool may_change_flags)
{
    static unsigned turn;
    uint32_t total = STATE(totals.stripes) + (1 + turn++ % (TOTAL_STRIPES - 1)) * sizeof(uint64_t);
    if (may_change_flags) {
        emit_add(&block_code, record->counter, 1);
        emit_add(&block_code, total, record->instruction_count);
        return;
    }
    emit_store(&block_code, STATE(spill), R11);
    emit_add_through_r11(&block_code, record->counter, 1);
    emit_add_through_r11(&block_code, total, record->instruction_count);
    emit_load(&block_code, R11, STATE(spill));
}

/* Where the flags are about to be overwritten, if anywhere. Fast paths and the gate count their own blocks. */
static unsigned choose_counting_point(const struct draft *draft)
{
    if (settings_simulate(&launch.settings) || draft_last(draft)->kind >= INSTRUCTION_CALL)
        return COUNTED_AT_END;
    for (unsigned i = 0; i < draft->count; i++)
        if (draft->instructions[i].sets_all_flags)
            return i;
    return 0;
}

static void emit_relocated(const struct instruction *instruction)
{
    struct code *code = &block_code;
    unsigned modrm = instruction->bytes[instruction->modrm_offset];
    unsigned rest = instruction->modrm_offset + 1 + sizeof(int32_t);
    uint64_t end = (uint64_t)code->next + instruction->length;
    emit_bytes(code, instruction->bytes, instruction->modrm_offset);
    if (instruction->spare_register != NO_REGISTER) {
        EMIT(code, 0x80 | (modrm & 0x38) | instruction->spare_register % 8, 0, 0, 0, 0); /* [spare + 0] */
    } else if (instruction->target - end + 0x80000000 <= UINT32_MAX) {
        EMIT(code, modrm);
        emit_u32(code, (uint32_t)(instruction->target - end));
    } else {
        EMIT(code, (modrm & 0x38) | 4, 0x25); /* an absolute address */
        emit_u32(code, (uint32_t)instruction->target);
    }
    emit_bytes(code, instruction->bytes + rest, instruction->length - rest);
}

static void emit_copy(const struct draft *draft, const struct block *block, const struct instruction *instruction)
{
    struct code *code = &block_code;
    unsigned spare = instruction->spare_register;
    if (spare != NO_REGISTER) {
        emit_store(code, STATE(spill), spare);
        emit_constant(code, spare, instruction->target);
    }
    struct rseq_cs *guard = draft->sequence.end ? rseq_begin_guard(&draft->sequence, block, spare) : NULL;
    if (instruction->is_rip_relative)
        emit_relocated(instruction);
    else
        emit_bytes(code, instruction->bytes, instruction->length);
    if (guard)
        rseq_end_guard(guard);
    if (spare != NO_REGISTER)
        emit_load(code, spare, STATE(spill));
}

/* Moves the program's RCX to `spill`, and the target of an indirect branch or a return to RCX. */
static void emit_load_target(const struct instruction *instruction)
{
    struct code *code = &block_code;
    emit_store(code, STATE(spill), RCX);
    if (instruction->kind == INSTRUCTION_RETURN) {
        EMIT(code, 0x48, 0x8b, 0x0c, 0x24); /* mov rcx, [rsp] */
        return;
    }
    if (instruction->is_rip_relative)
        emit_constant(code, RCX, instruction->target);
    if (instruction->is_thread_local)
        EMIT(code, 0x64);
    if (instruction->has_32_bit_addresses)
        EMIT(code, 0x67);
    if (instruction->is_rip_relative) {
        EMIT(code, 0x48, 0x8b, 0x09); /* mov rcx, [rcx] */
        return;
    }
    const uint8_t *modrm = instruction->bytes + instruction->modrm_offset;
    EMIT(code, 0x48 | instruction->extends_index << 1 | instruction->extends_base, 0x8b, (*modrm & 0xc7) | RCX << 3);
    emit_bytes(code, modrm + 1, instruction->length - instruction->modrm_offset - 1);
}

/* It leads to the gate until the link has a fast path. */
static void emit_call_or_jump(struct link link, const char *routine)
{
    uint32_t id = link_new(link);
    const uint8_t *way_out = emit_exit_to(&exit_code, routine, id);
    bool is_call = link.kind == LINK_CALL || link.kind == LINK_INDIRECT_CALL;
    link_with_id(id)->code =
        cache_offset(is_call ? emit_call(&block_code, way_out) : emit_jump(&block_code, ALWAYS, way_out));
}

static void emit_direct_call(const struct block *block, const struct instruction *call)
{
    struct link link = link_from(block, LINK_CALL, call->target);
    link_add_arc(&link);
    emit_call_or_jump(link, routine_exit);
}

static void emit_indirect(const struct block *block, const struct instruction *last, const struct place *place)
{
    emit_load_target(last);
    if (last->kind == INSTRUCTION_RETURN && !last->target) {
        emit_fast_return(block_record_of(block));
        return;
    }
    struct link link = link_from(block, LINK_INDIRECT_JUMP, 0);
    if (last->kind == INSTRUCTION_RETURN) {
        link.kind = LINK_RETURN_AND_POP;
        link.return_address = last->target;
    } else if (last->kind == INSTRUCTION_INDIRECT_CALL) {
        link.kind = LINK_INDIRECT_CALL;
    } else if (place->flags & (FUNCTION_STUBS | FUNCTION_RESOLVER)) {
        link.kind = LINK_FORWARD;
    }
    emit_call_or_jump(link, routine_indirect_exit);
}

static void emit_request(const struct block *block, enum link_kind kind, uint64_t argument)
{
    emit_gate_call(&block_code, link_new(link_from(block, kind, argument)));
}

static void emit_direct_jump(const struct block *block, const struct instruction *last, const struct place *place)
{
    struct code *code = &block_code;
    uint8_t *skip = NULL;
    if (last->kind == INSTRUCTION_RCX_BRANCH) {
        if (last->has_32_bit_addresses)
            EMIT(code, 0x67);
        EMIT(code, 0xe0 | last->condition, 2, 0xeb, 0); /* if taken, over a jump over the long jump */
        skip = code->next;
    } else if (last->kind == INSTRUCTION_TRANSACTION) {
        EMIT(code, 0xb8, 0, 0, 0, 0); /* mov eax, 0: any transaction may abort */
    }
    bool stays_in_function = last->target >= place->start && last->target < place->end;
    emit_linked_jump(code, last->kind == INSTRUCTION_BRANCH ? last->condition : ALWAYS, block,
                     stays_in_function ? LINK_ONWARD : LINK_BRANCH, last->target);
    if (skip)
        skip[-1] = (uint8_t)(code->next - skip);
}

static void emit_last(struct block *block, const struct draft *draft, const struct place *place)
{
    const struct instruction *last = draft_last(draft);
    if (last->kind <= INSTRUCTION_TRAP || last->kind == INSTRUCTION_REPEAT)
        emit_copy(draft, block, last);
    else if (draft->sequence.end)
        rseq_end_guard(rseq_begin_guard(&draft->sequence, block, NO_REGISTER));
    if (settings_simulate(&launch.settings) && last->kind != INSTRUCTION_REPEAT) {
        probes_emit_simulation(&probes, draft, block_record_of(block));
        block->simulated_by = cache_offset(block_code.next) - block->code;
    }
    switch (last->kind) {
    case INSTRUCTION_JUMP:
    case INSTRUCTION_BRANCH:
    case INSTRUCTION_RCX_BRANCH:
    case INSTRUCTION_TRANSACTION:
        emit_direct_jump(block, last, place);
        break;
    case INSTRUCTION_CALL:
        emit_direct_call(block, last);
        break;
    case INSTRUCTION_INDIRECT_CALL:
    case INSTRUCTION_INDIRECT_JUMP:
    case INSTRUCTION_RETURN:
        emit_indirect(block, last, place);
        break;
    case INSTRUCTION_REPEAT:
        if (last->condition == REPEAT_ALWAYS && !settings_simulate(&launch.settings))
            emit_fast_repeat(block_record_of(block));
        else
            emit_request(block, LINK_REPEAT, last->condition);
        break;
    case INSTRUCTION_SYSCALL:
        emit_exit_to(&block_code, routine_exit, link_new(link_from(block, LINK_SYSCALL, 0)));
        break;
    case INSTRUCTION_CPUID:
        emit_request(block, LINK_CPUID, 0);
        break;
    case INSTRUCTION_CLIENT_REQUEST:
        emit_request(block, LINK_CLIENT_REQUEST, 0);
        break;
    default:
        break;
    }
}

static uint32_t add_record(const struct draft *draft)
{
    /* With lengths of 0, a stub's instructions count where the call is. */
    uint8_t lengths[MAX_BLOCK_INSTRUCTIONS] = {0};
    unsigned count = draft->count + draft->stub_instructions;
    for (unsigned i = 0; i + 1 < draft->count; i++)
        lengths[i] = draft->instructions[i].length;
    lengths[count - 1] = draft_last(draft)->length;
    struct block_record record = {.head.object = draft->object,
                                  .address = draft->address,
                                  .instruction_count = count,
                                  .is_repeat = draft_last(draft)->kind == INSTRUCTION_REPEAT,
                                  .probe_count = probes.count};
    return journal_add_block(&record, lengths, probes.probes);
}

static bool borrows_rcx(const struct instruction *instruction)
{
    return instruction->kind >= INSTRUCTION_INDIRECT_CALL && instruction->kind <= INSTRUCTION_RETURN;
}

/* Whether its code starts with a whole instruction that a jump can replace. */
static bool can_be_head(const struct instruction *instruction)
{
    return borrows_rcx(instruction) || (instruction->kind == INSTRUCTION_PLAIN && instruction->length >= JUMP_BYTES);
}

struct block *emit_block(const struct draft *draft, const struct place *place)
{
    probes_plan(&probes, draft);
    struct block *block = block_begin(draft->address);
    const uint8_t *start = block_code.next;
    block->record = add_record(draft);
    block->points = allocate_forever((draft->count + draft->stub_instructions) * sizeof *block->points);
    for (unsigned i = 0; i < draft->stub_instructions; i++)
        block->points[draft->count + i].code_offset = UINT16_MAX;
    block->counted_before = choose_counting_point(draft);
    block->is_checked = draft->is_checked;
    block->is_stale = draft->sequence.end != 0;
    block->simulated_by = UINT16_MAX;
    if (draft->is_checked)
        emit_check(draft, block);
    if (draft_last(draft)->kind == INSTRUCTION_REPEAT)
        emit_store(&block_code, STATE(repeat_start), RCX);

    for (unsigned i = 0; i < draft->count; i++) {
        const struct instruction *instruction = &draft->instructions[i];
        if (i == block->counted_before)
            emit_count(block_record_of(block), instruction->sets_all_flags);
        if (probes.count)
            probes_emit_addresses(&probes, draft, i);
        if (block_code.next == start && (draft->sequence.end || !can_be_head(instruction)))
            emit_nops(&block_code, JUMP_BYTES);
        block->points[i] =
            (struct point){block_code.next - start, borrows_rcx(instruction) ? RCX : instruction->spare_register};
        if (i + 1 < draft->count)
            emit_copy(draft, block, instruction);
    }
    emit_last(block, draft, place);
    PUBLISH(block->code_size, block_code.next - start);
    return block;
}
