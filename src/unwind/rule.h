/* How to get from a frame to its caller. Call-frame information, Go's table and the analysis of instructions all
 * yield this one form. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Registers have their DWARF numbers, but for these two. */
enum {
    REGISTER_VG = 33,  /* SVE's vector length, which DWARF and perf number 46 */
    REGISTER_CFA = 34, /* the canonical frame address: the stack pointer before the call */
    REGISTER_COUNT,
    DWARF_REGISTER_VG = 46,
};

#define REGISTER_BIT(number) (UINT64_C(1) << (number))

enum location_kind {
    LOCATION_UNKNOWN,
    LOCATION_VALUE,             /* base + offset */
    LOCATION_MEMORY,            /* *(base + offset) + addend */
    LOCATION_MEMORY_IF_POINTED, /* as above if the target register points there, else unchanged */
    LOCATION_EXPRESSION_VALUE,  /* `offset` is the index of a DWARF expression */
    LOCATION_EXPRESSION_MEMORY,
};

/* Rules are compared as bytes, so neither struct has padding. */
struct location {
    uint16_t kind;
    uint8_t target; /* the caller's register that it gives */
    uint8_t base;
    int32_t offset;
    int32_t addend;
};

enum rule_kind {
    RULE_NONE,
    RULE_LOCATIONS,
    RULE_ROOT,         /* nothing called this */
    RULE_FRAME_RECORD, /* it has moved to another stack, and only its frame pointer leads back */
    RULE_OTHER_STACK,  /* it has moved to another stack, and nothing leads back */
};

struct frame_rule {
    uint8_t kind;
    uint8_t saved_count;
    bool is_plausible;          /* false for a return address that follows no call */
    bool is_entered_by_return;  /* a return address was planted here: no call comes before it */
    bool caller_is_interrupted; /* the "return address" is an instruction that has not run yet */
    bool keeps_frame_pointer;   /* the frame pointer holds the address of {caller's frame pointer, return address} */
    bool clobbers_all;          /* no register is preserved but those in `saved` */
    bool is_root_in_new_thread; /* just after the clone system call, which returns 0 to the child */
    struct location cfa;
    struct location return_address;
    struct location saved[REGISTER_COUNT]; /* preserved registers that are not listed are unchanged */
};

static inline struct location location_value(unsigned base, int32_t offset)
{
    return (struct location){.kind = LOCATION_VALUE, .base = base, .offset = offset};
}

static inline struct location location_memory(unsigned base, int32_t offset)
{
    return (struct location){.kind = LOCATION_MEMORY, .base = base, .offset = offset};
}

static inline void rule_save(struct frame_rule *rule, unsigned target, struct location location)
{
    location.target = target;
    rule->saved[rule->saved_count++] = location;
}

static inline const struct location *rule_saved(const struct frame_rule *rule, unsigned target)
{
    for (unsigned i = 0; i < rule->saved_count; i++)
        if (rule->saved[i].target == target)
            return &rule->saved[i];
    return NULL;
}
