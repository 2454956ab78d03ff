#include "simulate.h"

#include "journal.h"
#include "probes.h"

enum {
    HISTORY_BITS = 7,
    BRANCH_ADDRESS_BITS = 7,
    INDIRECT_TARGETS = 512,
};

/* Each set holds the numbers of its lines, the most recently used first. */
struct simulated_cache {
    uint64_t *lines;
    uint64_t set_mask;
    unsigned ways;
    unsigned line_bits;
};

struct simulator {
    struct simulated_cache caches[CACHE_LEVELS];
    uint32_t instrumentation_plus_one; /* as when the caches were last emptied */
    unsigned history;
    uint8_t taken[1 << (HISTORY_BITS + BRANCH_ADDRESS_BITS)]; /* two-bit counters */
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

/* False while instrumentation is off. It starts with empty caches. */
static __attribute__((noinline)) bool restart(struct simulator *simulator)
{
    uint32_t instrumentation = journal->instrumentation;
    if (instrumentation % 2)
        return false;
    if (simulator->instrumentation_plus_one)
        memset(simulator->lines, 0, simulator_bytes() - sizeof *simulator);
    simulator->instrumentation_plus_one = instrumentation + 1;
    uint64_t *lines = simulator->lines;
    for (unsigned level = 0; level < CACHE_LEVELS; lines += lines_in(level++)) {
        const struct cache_geometry *geometry = &launch.settings.caches[level];
        simulator->caches[level] = (struct simulated_cache){lines, lines_in(level) / geometry->ways - 1, geometry->ways,
                                                            __builtin_ctz(geometry->line_bytes)};
    }
    return true;
}

static inline bool is_running(struct simulator *simulator)
{
    return simulator->instrumentation_plus_one == journal->instrumentation + 1 || restart(simulator);
}

static inline uint64_t *set_of(const struct simulated_cache *cache_model, uint64_t line)
{
    return cache_model->lines + (line & cache_model->set_mask) * cache_model->ways;
}

static inline bool misses_line(const struct simulated_cache *level, uint64_t line)
{
    uint64_t *set = set_of(level, line);
    uint64_t moving = line;
    for (unsigned way = 0; way < level->ways; way++) {
        uint64_t displaced = set[way];
        set[way] = moving;
        if (displaced == line)
            return false;
        moving = displaced;
    }
    return true;
}

/* An access that spans two lines misses once at most. */
static inline bool misses(const struct simulated_cache *level, uint64_t address, unsigned size)
{
    uint64_t first = address >> level->line_bits;
    uint64_t last = (address + size - 1) >> level->line_bits;
    bool has_missed = misses_line(level, first);
    return (last != first && misses_line(level, last)) || has_missed;
}

static __attribute__((noinline)) void access_in_full(struct thread *thread, const struct probe *probe,
                                                     uint64_t *counters, uint64_t address)
{
    const struct simulated_cache *caches = thread->simulator->caches;
    uint64_t *totals = thread->state->totals.simulated + probe->kind;
    if (!misses(&caches[probe->kind == PROBE_FETCH ? CACHE_I1 : CACHE_D1], address, probe->size))
        return;
    counters[1]++;
    totals[MISS_EVENT_STEP]++;
    if (!misses(&caches[CACHE_LL], address, probe->size))
        return;
    counters[2]++;
    totals[2 * MISS_EVENT_STEP]++;
}

static inline void access_memory(struct thread *thread, const struct simulated_cache *level, const struct probe *probe,
                                 uint64_t *counters, uint64_t address)
{
    uint64_t line = address >> level->line_bits;
    if (*set_of(level, line) != (address + probe->size - 1) >> level->line_bits)
        access_in_full(thread, probe, counters, address);
}

static inline void access_data(struct thread *thread, const struct probe *probe, uint64_t *counters, uint64_t address)
{
    counters[0]++;
    thread->state->totals.simulated[probe->kind]++;
    if (__builtin_expect(probe->detail, 0)) {
        if (probe->detail == ACCESS_UNKNOWN_ADDRESS)
            return;
        address += thread->fs_base;
    }
    access_memory(thread, &thread->simulator->caches[CACHE_D1], probe, counters, address);
}

static inline void count_branch(struct thread *thread, unsigned event, uint64_t *counters, bool is_mispredicted)
{
    counters[0]++;
    counters[1] += is_mispredicted;
    thread->state->totals.simulated[event]++;
    thread->state->totals.simulated[event + 1] += is_mispredicted;
}

static inline void predict_conditional(struct thread *thread, uint64_t *counters, uint64_t address, bool is_taken)
{
    static const uint8_t next_state[2][4] = {{0, 0, 1, 2}, {1, 2, 3, 3}};
    struct simulator *simulator = thread->simulator;
    uint8_t *state = &simulator->taken[simulator->history % (1U << HISTORY_BITS) << BRANCH_ADDRESS_BITS |
                                       address % (1U << BRANCH_ADDRESS_BITS)];
    simulator->history = simulator->history << 1 | is_taken;
    count_branch(thread, EVENT_BC, counters, *state / 2 != is_taken);
    *state = next_state[is_taken][*state];
}

static void predict_indirect(struct thread *thread, uint64_t *counters, uint64_t address)
{
    uint64_t *last = &thread->simulator->last_targets[address % INDIRECT_TARGETS];
    count_branch(thread, EVENT_BI, counters, *last != thread->state->target);
    *last = thread->state->target;
}

/* loopne, loope, loop or jrcxz, which has yet to run. */
static bool is_taken_by_rcx(unsigned opcode, const struct registers *registers)
{
    if (opcode == 3)
        return registers->general[RCX] == 0;
    return registers->general[RCX] != 1 && (opcode == 2 || opcode == !!(registers->flags & FLAG_ZERO));
}

void simulate_block(struct thread *thread, uint32_t record, unsigned instructions, const struct registers *registers)
{
    if (!is_running(thread->simulator))
        return;
    const struct block_record *block = journal_record(record);
    const struct probe *probe = block_probes(block);
    const struct probe *end = probe + block->probe_count;
    const uint64_t *address = thread->state->addresses;
    uint64_t *counters = thread_counter(thread, block->counter) + 1;
    for (; probe < end && probe->instruction < instructions; probe++, address++, counters += PROBE_COUNTERS) {
        if (probe->kind == PROBE_FETCH)
            access_memory(thread, &thread->simulator->caches[CACHE_I1], probe, counters,
                          block->address + probe->detail);
        else if (probe->kind <= PROBE_WRITE)
            access_data(thread, probe, counters, *address);
        else if (probe->kind == PROBE_INDIRECT)
            predict_indirect(thread, counters, block->address + probe->size);
        else
            predict_conditional(thread, counters, block->address + probe->size,
                                probe->detail == BRANCH_ON_FLAGS ? thread->state->is_taken
                                                                 : is_taken_by_rcx(probe->detail, registers));
    }
}

void simulate_repeat(struct thread *thread, const struct block_record *block, uint64_t iterations, bool has_run_out,
                     bool goes_down)
{
    if (!is_running(thread->simulator))
        return;
    const struct probe *probes = block_probes(block);
    for (uint64_t done = 0; done < iterations + has_run_out; done++) {
        for (unsigned i = 0; i < block->probe_count; i++) {
            uint64_t *counters = thread_counter(thread, block->counter) + 1 + i * PROBE_COUNTERS;
            uint64_t distance = done * probes[i].size;
            if (probes[i].kind == PROBE_CONDITIONAL)
                predict_conditional(thread, counters, block->address, done < iterations);
            else if (probes[i].kind == PROBE_FETCH && !done)
                access_in_full(thread, &probes[i], counters, block->address);
            else if (probes[i].kind != PROBE_FETCH && done < iterations)
                access_data(thread, &probes[i], counters,
                            thread->state->addresses[i] + (goes_down ? -distance : distance));
        }
    }
}
