#include "tally.h"

#include "decode.h"
#include "simulate.h"

static void add_runs(struct thread *thread, uint32_t counter, unsigned instructions, uint64_t runs)
{
    *thread_counter(thread, counter) += runs;
    thread->state->totals.stripes[0] += runs * instructions;
}

void tally_block(struct thread *thread, const struct link *link, const struct registers *registers)
{
    add_runs(thread, link->counter, link->instructions, 1);
    if (settings_simulate(&launch.settings))
        simulate_block(thread, link->record, MAX_BLOCK_INSTRUCTIONS, registers);
}

void tally_take_back(struct thread *thread, const struct link *link)
{
    add_runs(thread, link->counter, link->instructions, -1);
}

static void add_iterations(struct thread *thread, const struct block *block, uint64_t rcx, uint64_t flags,
                           bool has_run_out)
{
    uint64_t iterations = thread->state->repeat_start - rcx;
    add_runs(thread, block_record_of(block)->counter, 1, iterations + has_run_out);
    if (settings_simulate(&launch.settings))
        simulate_repeat(thread, block_record_of(block), iterations, has_run_out, flags & FLAG_DIRECTION);
}

void tally_repeat(struct thread *thread, const struct block *block, const struct registers *registers,
                  unsigned condition)
{
    bool is_equal = registers->flags & FLAG_ZERO;
    bool has_run_out =
        condition == REPEAT_ALWAYS || !thread->state->repeat_start || is_equal == (condition == REPEAT_WHILE_EQUAL);
    add_iterations(thread, block, registers->general[RCX], registers->flags, has_run_out);
}

void tally_cut_short(struct thread *thread, const struct block *block, unsigned index, uint64_t rcx, uint64_t flags)
{
    const struct block_record *record = block_record_of(block);
    if (block->is_repeat)
        add_iterations(thread, block, rcx, flags, false);
    if (index >= block->counted_before)
        add_runs(thread, record->counter, record->instruction_count, -1);
    if (!index)
        return;
    lock();
    add_runs(thread, block_prefix_counter(block, index), index, 1);
    unlock();
    if (settings_simulate(&launch.settings))
        simulate_block(thread, block->record, index, NULL);
}
