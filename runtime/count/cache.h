/* The code cache, and how instructions are written into it. Nothing in it is ever reused, so a thread may be anywhere
 * in it at any time. Writing needs the lock. */
#pragma once

#include "system.h"

#define CACHE_BYTES (UINT64_C(1) << 30)

extern uint8_t *cache;

/* Where the next byte goes. */
struct code {
    uint8_t *next;
    uint8_t *limit;
};

/* Blocks in the program's own order; fast paths; and what runs only until a jump is linked or has a fast path. */
extern struct code block_code, call_code, exit_code;

enum {
    JUMP_BYTES = 5,
    GS_PREFIX = 0x65,
    ALWAYS = 0x10, /* beside the sixteen conditions of x86 */
    IF_BELOW = 2,
    IF_EQUAL = 4,
    IF_NOT_EQUAL = 5,
};

/* A memory operand; a missing register is NO_REGISTER. */
struct memory_operand {
    uint8_t base, index, scale;
    bool is_32_bit;
    int32_t displacement;
};

void cache_start(void);
void cache_check_room(void); /* for one block */
uint64_t cache_routine(const char *label);

static inline uint32_t cache_offset(const uint8_t *code)
{
    return (uint32_t)(code - cache);
}

static inline void emit_bytes(struct code *code, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        code->next[i] = ((const uint8_t *)bytes)[i];
    code->next += size;
}

#define EMIT(code, ...)                                        \
    do {                                                       \
        const uint8_t bytes_[] = {__VA_ARGS__};                \
        __builtin_memcpy((code)->next, bytes_, sizeof bytes_); \
        (code)->next += sizeof bytes_;                         \
    } while (0)

void emit_u32(struct code *code, uint32_t value);
void emit_nops(struct code *code, unsigned size);
void emit_constant(struct code *code, unsigned reg, uint64_t value);
void emit_address(struct code *code, unsigned reg, const struct memory_operand *operand);

/* `offset` is from GS: a field of struct thread_state, or a counter. */
#define STATE(field) offsetof(struct thread_state, field)
void emit_store(struct code *code, uint32_t offset, unsigned reg);
void emit_load(struct code *code, unsigned reg, uint32_t offset);
void emit_add(struct code *code, uint32_t offset, uint8_t amount);             /* changes the flags */
void emit_add_through_r11(struct code *code, uint32_t offset, uint8_t amount); /* does not */
void emit_add_register(struct code *code, uint32_t offset, unsigned reg);
void emit_compare(struct code *code, uint32_t offset, unsigned reg);
void emit_set_byte(struct code *code, uint32_t offset, uint8_t value);
void emit_set_if(struct code *code, uint32_t offset, unsigned condition);

/* Returns the jump's displacement field, which patch_jump() may change while other threads run it. */
uint8_t *emit_jump(struct code *code, unsigned condition, const void *to);
void patch_jump(uint8_t *field, const void *to);
uint8_t *jump_destination(const uint8_t *field);
uint8_t *emit_call(struct code *code, const void *to); /* likewise */

/* Takes `link` to the gate, and goes on behind itself. */
void emit_gate_call(struct code *code, uint32_t link);

/* Returns code that takes `link` to `routine`, which is routine_exit or its like. */
uint8_t *emit_exit_to(struct code *code, const char *routine, uint32_t link);
uint8_t *emit_exit(uint32_t link);
