#include "tally.h"

#include "decode.h"
#include "journal.h"
#include "simulate.h"

static void add_runs(struct thread *thread, uint32_t counter, unsigned instructions, uint64_t runs)
{
    *thread_counter(thread, counter) += runs;
    thread->state->totals.stripes[0] += runs * instructions;
}

void tally_block(struct thread *thread, const struct link *link)
{
    add_runs(thread, link->counter, link->instructions, 1);
    if (launch.settings.simulates_branches && link->kind >= LINK_INDIRECT_CALL && link->kind <= LINK_FORWARD)
        simulate_indirect(thread, journal_record(link->record));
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

/* A call or return that faults has been simulated with the rest of its block, which now will not count. */
static void take_back_accesses(struct thread *thread, const struct block_record *record)
{
    for (unsigned i = 0; i < record->probe_count; i++)
        if (block_probes(record)[i].kind != PROBE_FETCH)
            thread->state->totals.simulated[block_probes(record)[i].kind]--;
}

void tally_cut_short(struct thread *thread, const struct block *block, struct stop stop)
{
    const struct block_record *record = block_record_of(block);
    if (record->is_repeat)
        add_iterations(thread, block, stop.rcx, stop.flags, false);
    if (stop.index >= block->counted_before)
        add_runs(thread, record->counter, record->instruction_count, -1);
    if (stop.was_simulated)
        take_back_accesses(thread, record);
    if (!stop.index)
        return;
    lock();
    add_runs(thread, block_prefix_counter(block, stop.index), stop.index, 1);
    unlock();
    simulate_first(thread, record, stop.index);
}
