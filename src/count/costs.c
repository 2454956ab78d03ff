#include "count/costs.h"

#include "base/radix_sort.h"

struct gatherer {
    const struct shared_memory *memory;
    const struct counted_binaries *binaries;
    const counter_list *counters;
    struct costs costs;
};

uint64_t spot_at(const struct shared_memory *memory, const struct counted_binaries *binaries, uint32_t object,
                 uint64_t address)
{
    const struct object_record *record = shared_memory_object(memory, object);
    if (!record || record->binary >= binaries->all.count || address - record->base > UINT32_MAX)
        return SPOT_GENERATED | address << SPOT_EVENT_BITS;
    return ((uint64_t)record->binary << SPOT_OFFSET_BITS | (address - record->base)) << SPOT_EVENT_BITS;
}

static bool is_in_stub(const struct gatherer *gatherer, uint64_t spot)
{
    return !(spot & SPOT_GENERATED) &&
           binary_has_stub_at(gatherer->binaries->all.items[spot_binary(spot)], spot_offset(spot));
}

/* NULL if they were made after the counters were read. */
static const uint64_t *counters_at(const struct gatherer *gatherer, uint32_t id, size_t count)
{
    size_t first = id / sizeof(uint64_t);
    return first + count <= gatherer->counters->count ? gatherer->counters->items + first : NULL;
}

static void add_self(struct costs *costs, uint64_t spot, unsigned event, uint64_t cost)
{
    if (!cost || event >= COUNT_EVENTS)
        return;
    vec_push(&costs->self, (struct self_cost){spot | event, cost});
    costs->totals[event] += cost;
}

static void add_probe(struct costs *costs, uint64_t spot, unsigned kind, uint64_t block_runs, const uint64_t *counters)
{
    unsigned step = kind >= PROBE_CONDITIONAL ? 1 : MISS_EVENT_STEP;
    for (unsigned i = 0; i < PROBE_COUNTERS; i++)
        add_self(costs, spot, kind + i * step, counters[i] + (i || kind == PROBE_FETCH ? 0 : block_runs));
}

static void add_block(struct gatherer *gatherer, const struct block_record *block)
{
    const uint64_t *counters = counters_at(gatherer, block->counter, 1 + PROBE_COUNTERS * block->probe_count);
    /* Probes also count when a signal cuts the block short. */
    if (!counters || (!counters[0] && !block->probe_count))
        return;
    uint64_t spot = spot_at(gatherer->memory, gatherer->binaries, block->head.object, block->address);
    if (is_in_stub(gatherer, spot))
        return;
    const struct probe *probes = block_probes(block);
    for (unsigned i = 0, probe = 0; i < block->instruction_count; spot += block->lengths[i++] << SPOT_EVENT_BITS) {
        add_self(&gatherer->costs, spot, EVENT_IR, counters[0]);
        for (; probe < block->probe_count && probes[probe].instruction == i; probe++)
            add_probe(&gatherer->costs, spot, probes[probe].kind, block->is_repeat ? 0 : counters[0],
                      counters + 1 + PROBE_COUNTERS * probe);
    }
}

static void add_arc(struct gatherer *gatherer, const struct arc_record *arc)
{
    unsigned cost_count = settings_costs(gatherer->memory->settings);
    const uint64_t *counters = counters_at(gatherer, arc->counter, 1 + cost_count);
    uint64_t target = spot_at(gatherer->memory, gatherer->binaries, arc->target_object, arc->target);
    vec_push(&gatherer->costs.call_targets, target);
    if (!counters || (!counters[0] && !counters[1 + EVENT_IR]))
        return;
    uint64_t site = spot_at(gatherer->memory, gatherer->binaries, arc->head.object, arc->site);
    if (!is_in_stub(gatherer, target)) {
        vec_push(&gatherer->costs.calls, (struct call_cost){site, target, counters});
        return;
    }
    for (unsigned event = 0; event < cost_count; event++)
        add_self(&gatherer->costs, site, event, counters[1 + event]);
}

struct costs costs_gather(const struct shared_memory *memory, const struct counted_binaries *binaries,
                          const counter_list *counters)
{
    struct gatherer gatherer = {.memory = memory, .binaries = binaries, .counters = counters};
    for (const struct record_head *head = NULL;
         (head = shared_memory_next_record(memory, head, &gatherer.costs.is_damaged));) {
        if (head->kind == RECORD_BLOCK)
            add_block(&gatherer, (const struct block_record *)head);
        else if (head->kind == RECORD_ARC)
            add_arc(&gatherer, (const struct arc_record *)head);
    }
    vec_sort_by_key(&gatherer.costs.self);
    vec_sort_by_key(&gatherer.costs.calls);
    vec_sort_by_key(&gatherer.costs.call_targets);
    return gatherer.costs;
}

void costs_clear(struct costs *costs)
{
    vec_clear(&costs->self);
    vec_clear(&costs->calls);
    vec_clear(&costs->call_targets);
}
