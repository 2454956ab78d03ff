#include "simulate.h"

#include "journal.h"
#include "probes.h"

#define INLINE static inline __attribute__((always_inline))

enum {
    INDIRECT_TARGETS = 512,
};

/* Each set holds the numbers of its lines, the most recently used first. */
struct simulated_cache {
    uint64_t *lines;
    uint32_t set_mask;
    uint32_t recent_mask;
    uint32_t ways;
    uint32_t line_bits;
};

struct simulator {
    struct simulated_cache caches[CACHE_LEVELS];
    uint32_t instrumentation_plus_one; /* as when the caches were last emptied */
    uint64_t last_targets[INDIRECT_TARGETS];
    uint64_t lines[];
};

static size_t lines_in(enum cache_level level)
{
    const struct cache_geometry *geometry = &launch.settings.caches[level];
    return launch.settings.simulates_caches ? geometry->bytes / geometry->line_bytes : 0;
}

size_t simulator_bytes(void)
{
    return sizeof(struct simulator) + (lines_in(CACHE_I1) + lines_in(CACHE_D1) + lines_in(CACHE_LL)) * sizeof(uint64_t);
}

unsigned recent_line_count(enum cache_level level)
{
    return MIN(lines_in(level) / launch.settings.caches[level].ways, MAX_RECENT_LINES);
}

/* Instrumentation starts with empty caches. */
static KEEPS_REGISTERS __attribute__((noinline, cold)) void restart(struct thread_state *state,
                                                                    uint32_t instrumentation)
{
    struct simulator *simulator = state->simulator;
    if (simulator->instrumentation_plus_one)
        memset(simulator->lines, 0, simulator_bytes() - sizeof *simulator);
    memset(state->recent_lines, 0, sizeof state->recent_lines);
    simulator->instrumentation_plus_one = instrumentation + 1;
    uint64_t *lines = simulator->lines;
    for (unsigned level = 0; level < CACHE_LEVELS; lines += lines_in(level++)) {
        const struct cache_geometry *geometry = &launch.settings.caches[level];
        simulator->caches[level] =
            (struct simulated_cache){lines, lines_in(level) / geometry->ways - 1, recent_line_count(level) - 1,
                                     geometry->ways, __builtin_ctz(geometry->line_bytes)};
    }
}

void simulator_follow_instrumentation(struct thread *thread)
{
    uint32_t instrumentation = journal->instrumentation;
    if (thread->state->simulator->instrumentation_plus_one != instrumentation + 1)
        restart(thread->state, instrumentation);
}

#define STATE_AT_GS ((__seg_gs struct thread_state *)0)
#define COUNTERS_AT_GS(id) ((__seg_gs uint64_t *)(uintptr_t)(id))

INLINE bool misses_line(const struct simulated_cache *model, uint64_t line)
{
    unsigned ways = model->ways;
    uint64_t *way = model->lines + (line & model->set_mask) * ways;
    for (uint64_t moving = line; ways--; way++) {
        uint64_t displaced = *way;
        *way = moving;
        if (displaced == line)
            return false;
        moving = displaced;
    }
    return true;
}

/* An access that spans two lines misses once at most. */
INLINE bool misses(const struct simulator *simulator, enum cache_level level, uint64_t address, unsigned size)
{
    const struct simulated_cache *model = &simulator->caches[level];
    bool has_missed = false;
    uint64_t last = (address + size - 1) >> model->line_bits;
    for (uint64_t line = address >> model->line_bits; line <= last; line++) {
        if (level != CACHE_LL)
            STATE_AT_GS->recent_lines[level][line & model->recent_mask] = line;
        has_missed |= misses_line(model, line);
    }
    return has_missed;
}

INLINE void access_memory(enum cache_level level, uint64_t address, uint32_t probe)
{
    const struct simulator *simulator = STATE_AT_GS->simulator;
    if (__builtin_expect(simulator->instrumentation_plus_one != journal->instrumentation + 1, 0))
        restart(STATE_AT_GS->thread->state, journal->instrumentation);
    if (!misses(simulator, level, address, probe % 64 + 1))
        return;
    unsigned event = level == CACHE_I1 ? EVENT_IR : probe & 64 ? EVENT_DW : EVENT_DR;
    COUNTERS_AT_GS((probe >> 7) * sizeof(uint64_t))[1]++;
    STATE_AT_GS->totals.simulated[event + MISS_EVENT_STEP]++;
    if (!misses(simulator, CACHE_LL, address, probe % 64 + 1))
        return;
    COUNTERS_AT_GS((probe >> 7) * sizeof(uint64_t))[2]++;
    STATE_AT_GS->totals.simulated[event + 2 * MISS_EVENT_STEP]++;
}

void simulate_fetch(uint64_t address, uint32_t probe)
{
    access_memory(CACHE_I1, address, probe);
}

void simulate_data(uint64_t address, uint32_t probe)
{
    access_memory(CACHE_D1, address, probe);
}

/* As emit_conditional() in probes.c. */
static void simulate_conditional(struct thread *thread, uint64_t address, uint32_t counter)
{
    struct thread_state *state = thread->state;
    uint8_t *branch = &state->branch_states[address % (1U << BRANCH_ADDRESS_BITS)][state->branch_history];
    state->branch_history = (state->branch_history << 1 | state->is_taken) % (1U << BRANCH_HISTORY_BITS);
    unsigned transition = BRANCH_TRANSITIONS >> 4 * (*branch + state->is_taken);
    *branch = transition & 6;
    thread_counter(thread, counter)[1] += transition & 1;
    state->totals.simulated[EVENT_BCM] += transition & 1;
}

void simulate_indirect(struct thread *thread, const struct block_record *block)
{
    unsigned index = block->probe_count - 1;
    uint64_t *last =
        &thread->state->simulator->last_targets[(block->address + block_probes(block)[index].size) % INDIRECT_TARGETS];
    bool is_wrong = *last != thread->state->target;
    *last = thread->state->target;
    thread_counter(thread, probe_counter(block, index))[1] += is_wrong;
    thread->state->totals.simulated[EVENT_BIM] += is_wrong;
}

static uint64_t base_of(const struct thread *thread, const struct block_record *block, unsigned index)
{
    unsigned detail = block_probes(block)[index].detail;
    if (detail == ACCESS_NEAR_BLOCK)
        return block->address;
    return thread->state->addresses[index] + (detail == ACCESS_THREAD_LOCAL ? thread->state->fs_base : 0);
}

/* For a run that the block's own counter does not stand for. */
static void run_probe(struct thread *thread, const struct block_record *block, unsigned index, uint64_t distance)
{
    const struct probe *probe = &block_probes(block)[index];
    uint32_t counter = probe_counter(block, index);
    if (probe->kind == PROBE_FETCH) {
        simulate_fetch(block->address + probe->detail, pack_probe(probe, counter));
        return;
    }
    ++*thread_counter(thread, counter);
    thread->state->totals.simulated[probe->kind]++;
    if (probe->kind == PROBE_CONDITIONAL)
        simulate_conditional(thread, block->address, counter);
    else if (probe->detail != ACCESS_UNKNOWN_ADDRESS)
        simulate_data(base_of(thread, block, index) + probe->displacement + distance, pack_probe(probe, counter));
}

void simulate_first(struct thread *thread, const struct block_record *block, unsigned instructions)
{
    for (unsigned i = 0; i < block->probe_count && block_probes(block)[i].instruction < instructions; i++)
        run_probe(thread, block, i, 0);
}

void simulate_repeat(struct thread *thread, const struct block_record *block, uint64_t iterations, bool has_run_out,
                     bool goes_down)
{
    const struct probe *probes = block_probes(block);
    for (uint64_t done = 0; done < iterations + has_run_out; done++) {
        thread->state->is_taken = done < iterations;
        for (unsigned i = 0; i < block->probe_count; i++)
            if (probes[i].kind == PROBE_FETCH ? !done : probes[i].kind == PROBE_CONDITIONAL || done < iterations)
                run_probe(thread, block, i, (goes_down ? -done : done) * probes[i].size);
    }
}
