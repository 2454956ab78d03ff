/* A thread's simulated caches and branch predictors, which are modelled on those that Callgrind documents.
 * Translated code settles the commonest case itself, a hit on one of the thread's `recent_lines`; see probes.c. */
#pragma once

#include "thread.h"

size_t simulator_bytes(void);                        /* which start as zero */
void simulator_recycle(struct simulator *simulator); /* for another thread */
void simulator_follow_instrumentation(struct thread *thread);

/* Translated code calls these directly. `probe` is from pack_probe(). Each access has two ticks of the clock, for
 * the two lines that it may touch, and `now` is the second. */
#define KEEPS_REGISTERS __attribute__((no_caller_saved_registers))
KEEPS_REGISTERS void simulate_fetch(uint64_t address, uint32_t probe, uint64_t now);
KEEPS_REGISTERS void simulate_data(uint64_t address, uint32_t probe, uint64_t now);

/* By a branch state plus the outcome, four bits each: the next state, a step towards the outcome, plus 1 if the
 * prediction was wrong. */
#define BRANCH_TRANSITIONS 0x65635030U

static inline uint32_t pack_probe(const struct probe *probe, uint32_t counter)
{
    return counter / sizeof(uint64_t) << 7 | (probe->kind == PROBE_WRITE) << 6 | (probe->size - 1);
}

static inline uint32_t probe_counter(const struct block_record *block, unsigned index)
{
    return block->counter + (1 + index * PROBE_COUNTERS) * sizeof(uint64_t);
}

static inline unsigned indirect_slot(const struct block_record *block)
{
    return (block->address + block_probes(block)[block->probe_count - 1].size) % INDIRECT_TARGETS;
}

/* For the gate: a block's indirect branch, a block that was cut short, and a `rep` instruction. */
void simulate_indirect(struct thread *thread, const struct block_record *block);
void simulate_first(struct thread *thread, const struct block_record *block, unsigned instructions);
void simulate_repeat(struct thread *thread, const struct block_record *block, uint64_t iterations, bool has_run_out,
                     bool goes_down);
