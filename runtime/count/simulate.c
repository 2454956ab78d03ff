#include "simulate.h"

#include "journal.h"
#include "probes.h"

#define INLINE static inline __attribute__((always_inline))
#define GENERATION_STEP (UINT64_C(1) << 54)

enum {
    USUAL_WAYS = 8
};

/* Of I1 or D1. Its line is among the thread's recent ones, unless another has taken its place there. */
struct way {
    struct cached_line *content;
    struct cached_line displaced;
};

struct simulated_cache {
    void *sets; /* of struct way; in the last level, of lines in order of use */
    uint32_t set_mask;
    uint32_t ways;
    uint32_t line_bits;
};

struct simulator {
    struct simulated_cache caches[CACHE_LEVELS];
    uint32_t instrumentation_plus_one; /* as when the caches were last emptied */
    uint64_t generation; /* added to the last level's lines, so that it is emptied without being touched */
    struct way *recent_ways[CACHE_LL][RECENT_LINES];
    _Alignas(64) char sets[];
};

static size_t lines_in(enum cache_level level)
{
    const struct cache_geometry *geometry = &launch.settings.caches[level];
    return launch.settings.simulates_caches ? geometry->bytes / geometry->line_bytes : 0;
}

static size_t bytes_of(enum cache_level level)
{
    return lines_in(level) * (level == CACHE_LL ? sizeof(uint64_t) : sizeof(struct way));
}

size_t simulator_bytes(void)
{
    return sizeof(struct simulator) + bytes_of(CACHE_I1) + bytes_of(CACHE_D1) + bytes_of(CACHE_LL);
}

void simulator_recycle(struct simulator *simulator)
{
    simulator->instrumentation_plus_one = 0;
}

/* A thread, and instrumentation, start with empty caches. */
static KEEPS_REGISTERS __attribute__((noinline, cold)) void restart(struct thread_state *state,
                                                                    uint32_t instrumentation)
{
    struct simulator *simulator = state->simulator;
    memset(state->recent_lines, 0, sizeof state->recent_lines);
    simulator->generation += GENERATION_STEP;
    if (!simulator->generation)
        memset(simulator->sets, 0, simulator_bytes() - sizeof *simulator);
    simulator->instrumentation_plus_one = instrumentation + 1;
    char *sets = simulator->sets;
    for (unsigned level = 0; level < CACHE_LEVELS; sets += bytes_of(level++)) {
        const struct cache_geometry *geometry = &launch.settings.caches[level];
        simulator->caches[level] = (struct simulated_cache){sets, lines_in(level) / geometry->ways - 1, geometry->ways,
                                                            __builtin_ctz(geometry->line_bytes)};
    }
    for (struct way *way = simulator->caches[CACHE_I1].sets; (void *)way < simulator->caches[CACHE_LL].sets; way++)
        *way = (struct way){.content = &way->displaced};
}

void simulator_follow_instrumentation(struct thread *thread)
{
    uint32_t instrumentation = journal->instrumentation;
    if (thread->state->simulator->instrumentation_plus_one != instrumentation + 1)
        restart(thread->state, instrumentation);
}

/* The last level sees few accesses, and keeps each set in order of use. */
INLINE bool misses_last_level(const struct simulated_cache *model, uint64_t line)
{
    uint64_t *way = (uint64_t *)model->sets + (line & model->set_mask) * model->ways;
    uint64_t *end = way + model->ways;
    for (uint64_t moving = line; way < end; way++) {
        uint64_t displaced = *way;
        *way = moving;
        if (displaced == line)
            return false;
        moving = displaced;
    }
    return true;
}

/* The way that holds `line`, or else the least recently used. */
INLINE struct way *choose_way(struct way *set, uint64_t ways, uint64_t line)
{
    uint64_t best = UINT64_MAX;
#pragma GCC unroll 8
    for (uint64_t way = 0; way < ways; way++) {
        if (set[way].content->line == line)
            return &set[way];
        /* Without a branch, which would be as hard to predict as the program's misses. */
        best = MIN(best, (set[way].content->used << MAX_WAY_BITS) + way);
    }
    return set + best % (1 << MAX_WAY_BITS);
}

INLINE bool misses_first_level(struct thread_state *state, enum cache_level level, uint64_t line, uint64_t now)
{
    struct simulator *simulator = state->simulator;
    struct cached_line *entry = &state->recent_lines[level][line % RECENT_LINES];
    if (entry->line == line) {
        entry->used = now;
        return false;
    }
    struct way **entry_way = &simulator->recent_ways[level][line % RECENT_LINES];
    if (entry->line) {
        (*entry_way)->displaced = *entry;
        (*entry_way)->content = &(*entry_way)->displaced;
    }
    const struct simulated_cache *model = &simulator->caches[level];
    struct way *set = (struct way *)model->sets + (line & model->set_mask) * model->ways;
    struct way *way =
        model->ways == USUAL_WAYS ? choose_way(set, USUAL_WAYS, line) : choose_way(set, model->ways, line);
    bool has_missed = way->content->line != line;
    way->content->line = 0;
    way->content = entry;
    *entry_way = way;
    *entry = (struct cached_line){line, now};
    return has_missed;
}

/* An access that spans two lines misses once at most. */
INLINE bool misses(struct thread_state *state, enum cache_level level, uint64_t address, unsigned size, uint64_t now)
{
    const struct simulated_cache *model = &state->simulator->caches[level];
    bool has_missed = false;
    uint64_t last = (address + size - 1) >> model->line_bits;
    for (uint64_t line = address >> model->line_bits; line <= last; line++)
        has_missed |= level == CACHE_LL ? misses_last_level(model, line + state->simulator->generation)
                                        : misses_first_level(state, level, line, now - (line < last));
    return has_missed;
}

INLINE void access_memory(enum cache_level level, uint64_t address, uint32_t probe, uint64_t now)
{
    const struct thread *thread = current_thread();
    struct thread_state *state = thread->state;
    uint64_t *counters = thread_counter(thread, (probe >> 7) * sizeof(uint64_t));
    if (__builtin_expect(state->simulator->instrumentation_plus_one != journal->instrumentation + 1, 0))
        restart(state, journal->instrumentation);
    if (!misses(state, level, address, probe % 64 + 1, now))
        return;
    unsigned event = level == CACHE_I1 ? EVENT_IR : probe & 64 ? EVENT_DW : EVENT_DR;
    counters[1]++;
    state->totals.simulated[event + MISS_EVENT_STEP]++;
    if (!misses(state, CACHE_LL, address, probe % 64 + 1, now))
        return;
    counters[2]++;
    state->totals.simulated[event + 2 * MISS_EVENT_STEP]++;
}

void simulate_fetch(uint64_t address, uint32_t probe, uint64_t now)
{
    access_memory(CACHE_I1, address, probe, now);
}

void simulate_data(uint64_t address, uint32_t probe, uint64_t now)
{
    access_memory(CACHE_D1, address, probe, now);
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
    uint64_t *last = &thread->state->last_targets[indirect_slot(block)];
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
    uint64_t now = thread->state->access_clock += 2;
    if (probe->kind == PROBE_FETCH) {
        simulate_fetch(block->address + probe->detail, pack_probe(probe, counter), now);
        return;
    }
    ++*thread_counter(thread, counter);
    thread->state->totals.simulated[probe->kind]++;
    if (probe->kind == PROBE_CONDITIONAL)
        simulate_conditional(thread, block->address, counter);
    else if (probe->detail != ACCESS_UNKNOWN_ADDRESS)
        simulate_data(base_of(thread, block, index) + probe->displacement + distance, pack_probe(probe, counter), now);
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
