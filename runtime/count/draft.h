/* A block that has been decoded but not yet translated. */
#pragma once

#include "decode.h"
#include "rseq.h"

struct draft {
    uint64_t address;
    uint32_t object;
    bool is_checked;
    unsigned size;
    unsigned count;
    uint8_t bytes[MAX_BLOCK_BYTES]; /* a copy, since another thread may be rewriting the code */
    struct instruction instructions[MAX_BLOCK_INSTRUCTIONS];
    uint64_t readable_end;
    struct sequence sequence;   /* the restartable one that holds its only instruction, or zero */
    unsigned stub_instructions; /* of a PLT stub that the last instruction, a call, has absorbed */
};

/* With a count of 0, the first instruction's kind says why. */
void draft_read(struct draft *draft, uint64_t address);

static inline const struct instruction *draft_last(const struct draft *draft)
{
    return &draft->instructions[draft->count - 1];
}
