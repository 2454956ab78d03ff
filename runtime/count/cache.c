#include "cache.h"

#include "monitor.h"
#include "routines.h"

#include <sys/mman.h>

#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)

enum {
    LINE_BYTES = 64,
    MAX_BLOCK_CODE_BYTES = 32768,
    REX = 0x40,
    REX_W = 0x48,
};

uint8_t *cache;
struct code block_code, call_code, exit_code;

/* It is mapped before the program, so that the kernel puts libraries within reach of RIP-relative operands. */
void cache_start(void)
{
    cache = (uint8_t *)ALIGN_UP((uint64_t)reserve_memory(0, CACHE_BYTES + HUGE_PAGE_BYTES), HUGE_PAGE_BYTES);
    if (is_error(SYS(mprotect, cache, CACHE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC)))
        refuse("this system forbids memory that is both writable and executable, which counting needs");
    block_code = (struct code){cache, cache + CACHE_BYTES / 8 * 6};
    call_code = (struct code){block_code.limit, cache + CACHE_BYTES / 8 * 7};
    exit_code = (struct code){call_code.limit, cache + CACHE_BYTES};
    SYS(madvise, cache, call_code.limit - cache, MADV_HUGEPAGE);
    emit_bytes(&block_code, routines_begin, routines_end - routines_begin);
    emit_nops(&block_code, LINE_BYTES);
}

void cache_check_room(void)
{
    if (block_code.limit - block_code.next < MAX_BLOCK_CODE_BYTES ||
        call_code.limit - call_code.next < MAX_BLOCK_CODE_BYTES || exit_code.limit - exit_code.next < PAGE_BYTES)
        refuse_for_size();
}

uint64_t cache_routine(const char *label)
{
    return (uint64_t)cache + (label - routines_begin);
}

void emit_u32(struct code *code, uint32_t value)
{
    __builtin_memcpy(code->next, &value, sizeof value);
    code->next += sizeof value;
}

void emit_nops(struct code *code, unsigned size)
{
    static const char nops[][6] = {"", "\x90", "\x66\x90", "\x0f\x1f", "\x0f\x1f\x40", "\x0f\x1f\x44"};
    for (unsigned piece; (piece = MIN(size, LENGTH(nops) - 1)); size -= piece)
        emit_bytes(code, nops[piece], piece);
}

void emit_constant(struct code *code, unsigned reg, uint64_t value)
{
    bool is_wide = value > UINT32_MAX;
    EMIT(code, (is_wide ? REX_W : REX) | reg >> 3, 0xb8 | reg % 8);
    emit_u32(code, (uint32_t)value);
    if (is_wide)
        emit_u32(code, (uint32_t)(value >> 32));
}

void emit_address(struct code *code, unsigned reg, const struct memory_operand *operand)
{
    bool has_base = operand->base != NO_REGISTER;
    bool is_short = has_base && operand->displacement == (int8_t)operand->displacement;
    unsigned base = has_base ? operand->base : RBP;
    unsigned index = operand->index != NO_REGISTER ? operand->index : RSP;
    unsigned mode = is_short ? 0x40 : has_base ? 0x80 : 0;
    if (operand->is_32_bit)
        EMIT(code, 0x67);
    EMIT(code, REX_W | (reg >> 3) << 2 | (index >> 3) << 1 | base >> 3, 0x8d, mode | reg % 8 << 3 | 4,
         __builtin_ctz(operand->scale | 8) << 6 | index % 8 << 3 | base % 8);
    if (is_short)
        EMIT(code, (uint8_t)operand->displacement);
    else
        emit_u32(code, operand->displacement);
}

static void emit_state_operation(struct code *code, uint8_t opcode, unsigned reg, uint32_t offset)
{
    EMIT(code, GS_PREFIX, REX_W | (reg >> 3) << 2, opcode, reg % 8 << 3 | 4, 0x25);
    emit_u32(code, offset);
}

void emit_store(struct code *code, uint32_t offset, unsigned reg)
{
    emit_state_operation(code, 0x89, reg, offset);
}

void emit_load(struct code *code, unsigned reg, uint32_t offset)
{
    emit_state_operation(code, 0x8b, reg, offset);
}

void emit_add(struct code *code, uint32_t offset, uint8_t amount)
{
    emit_state_operation(code, amount == 1 ? 0xff : 0x83, 0, offset);
    if (amount != 1)
        EMIT(code, amount);
}

void emit_add_through_r11(struct code *code, uint32_t offset, uint8_t amount)
{
    emit_load(code, R11, offset);
    EMIT(code, 0x4d, 0x8d, 0x5b, amount); /* lea r11, [r11 + amount] */
    emit_store(code, offset, R11);
}

void emit_add_register(struct code *code, uint32_t offset, unsigned reg)
{
    emit_state_operation(code, 0x01, reg, offset);
}

void emit_compare(struct code *code, uint32_t offset, unsigned reg)
{
    emit_state_operation(code, 0x39, reg, offset);
}

void emit_set_byte(struct code *code, uint32_t offset, uint8_t value)
{
    EMIT(code, GS_PREFIX, 0xc6, 0x04, 0x25);
    emit_u32(code, offset);
    EMIT(code, value);
}

void emit_set_if(struct code *code, uint32_t offset, unsigned condition)
{
    EMIT(code, GS_PREFIX, 0x0f, 0x90 | condition, 0x04, 0x25);
    emit_u32(code, offset);
}

static uint8_t *emit_branch(struct code *code, const uint8_t *opcode, unsigned size, const void *to)
{
    /* A store is atomic only within a cache line. */
    unsigned field_in_line = ((uintptr_t)code->next + size) % LINE_BYTES;
    if (field_in_line > LINE_BYTES - sizeof(uint32_t))
        emit_nops(code, LINE_BYTES - field_in_line);
    emit_bytes(code, opcode, size);
    patch_jump(code->next, to);
    code->next += sizeof(uint32_t);
    return code->next - sizeof(uint32_t);
}

uint8_t *emit_jump(struct code *code, unsigned condition, const void *to)
{
    return condition == ALWAYS ? emit_branch(code, (uint8_t[]){0xe9}, 1, to)
                               : emit_branch(code, (uint8_t[]){0x0f, 0x80 | condition}, 2, to);
}

void patch_jump(uint8_t *field, const void *to)
{
    *(volatile uint32_t *)field = (uint32_t)((const uint8_t *)to - field - sizeof(uint32_t));
}

uint8_t *jump_destination(const uint8_t *field)
{
    return (uint8_t *)field + sizeof(int32_t) + *(const int32_t *)field;
}

uint8_t *emit_call(struct code *code, const void *to)
{
    return emit_branch(code, (uint8_t[]){0xe8}, 1, to);
}

void emit_gate_call(struct code *code, uint32_t link)
{
    emit_store(code, STATE(guest_sp), RSP);
    emit_load(code, RSP, STATE(stack));
    EMIT(code, 0x68);
    emit_u32(code, link);
    emit_call(code, (void *)cache_routine(routine_gate));
    EMIT(code, 0x58 | RSP); /* pop rsp */
}

uint8_t *emit_exit_to(struct code *code, const char *routine, uint32_t link)
{
    uint8_t *start = code->next;
    EMIT(code, GS_PREFIX, 0xc7, 0x04, 0x25);
    emit_u32(code, STATE(exit_link));
    emit_u32(code, link);
    emit_jump(code, ALWAYS, (void *)cache_routine(routine));
    return start;
}

uint8_t *emit_exit(uint32_t link)
{
    return emit_exit_to(&exit_code, routine_exit, link);
}
