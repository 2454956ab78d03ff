/* What is known of a sampled thread: some registers and the top of its stack. */
#pragma once

#include "base/cursor.h"
#include "unwind/rule.h"

struct snapshot {
    uint64_t registers[REGISTER_COUNT];
    uint64_t known; /* a bit for each register */
    const uint8_t *stack;
    uint64_t stack_address;
    uint64_t stack_words_end; /* a whole word starts at every offset below this */
    uint64_t missed_address;  /* of the last read outside the copy */
};

static inline bool snapshot_knows(const struct snapshot *snapshot, unsigned number)
{
    return snapshot->known & REGISTER_BIT(number);
}

static inline void snapshot_set(struct snapshot *snapshot, unsigned number, uint64_t value)
{
    snapshot->registers[number] = value;
    snapshot->known |= REGISTER_BIT(number);
}

static inline bool snapshot_read(struct snapshot *snapshot, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - snapshot->stack_address;
    if (offset >= snapshot->stack_words_end) {
        snapshot->missed_address = address;
        return false;
    }
    *value = load_u64(snapshot->stack + offset);
    return true;
}
