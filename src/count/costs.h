/* A process's counters, turned into costs by instruction and by call. */
#pragma once

#include "count/shared_memory.h"

/* A spot is an instruction: a binary and a file offset, or an address of generated code. Spots sort by both, and leave
 * their lowest bits for an event. */
#define SPOT_GENERATED (UINT64_C(1) << 63)

enum {
    SPOT_EVENT_BITS = 4,
    SPOT_OFFSET_BITS = 40,
};

static inline uint32_t spot_binary(uint64_t spot) /* of one that is not generated */
{
    return (uint32_t)(spot >> (SPOT_OFFSET_BITS + SPOT_EVENT_BITS));
}

static inline uint64_t spot_offset(uint64_t spot)
{
    uint64_t offset = (spot & ~SPOT_GENERATED) >> SPOT_EVENT_BITS;
    return spot & SPOT_GENERATED ? offset : offset % (UINT64_C(1) << SPOT_OFFSET_BITS);
}

uint64_t spot_at(const struct shared_memory *memory, const struct counted_binaries *binaries, uint32_t object,
                 uint64_t address);

struct self_cost {
    uint64_t spot_and_event;
    uint64_t cost;
};

struct call_cost {
    uint64_t site;
    uint64_t target;
    const uint64_t *counters; /* the calls, then the inclusive costs */
};

/* Both lists are sorted by their first field, and may have it more than once. */
struct costs {
    VEC(struct self_cost) self;
    VEC(struct call_cost) calls;
    VEC(uint64_t) call_targets; /* sorted: of every call ever made, which is where nameless functions start */
    uint64_t totals[COUNT_EVENTS];
    bool is_damaged;
};

/* Borrows `counters`. The cost of a PLT stub goes to the instruction that called it. */
struct costs costs_gather(const struct shared_memory *memory, const struct counted_binaries *binaries,
                          const counter_list *counters);
void costs_clear(struct costs *costs);
