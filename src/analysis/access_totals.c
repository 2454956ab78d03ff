#include "analysis/access_totals.h"

#include "base/radix_sort.h"

void access_totals_count(struct access_totals *totals, const struct access_cell *cell)
{
    totals->samples += cell->samples;
    totals->by_operation[cell->kind.operation] += cell->samples;
    totals->by_level[cell->kind.level] += cell->samples;
    for (unsigned traits = cell->kind.traits; traits; traits &= traits - 1)
        totals->by_trait[__builtin_ctz(traits)] += cell->samples;
    totals->latency_by_level[cell->kind.level] += cell->latency;
    totals->latency += cell->latency;
    totals->issue_latency += cell->issue_latency;
    totals->translation_latency += cell->translation_latency;
}

void access_totals_clear(struct access_totals *totals)
{
    histogram_clear(&totals->latencies);
}

struct access_totals totals_of_memory_accesses(const struct memory_profile *memory)
{
    struct access_totals totals = {0};
    VEC_EACH(cell, &memory->by_location.list)
        if (operation_touches_memory(cell->kind.operation))
            access_totals_count(&totals, cell);
    return totals;
}

enum level costliest_level(const struct access_totals *totals)
{
    const uint64_t *latency = totals->latency_by_level;
    const uint64_t *samples = totals->by_level;
    enum level costliest = LEVEL_UNKNOWN;
    for (enum level level = LEVEL_L1; level < LEVEL_COUNT; level++)
        if (samples[level] &&
            (!costliest ||
             2 * COMPARE(latency[level], latency[costliest]) + COMPARE(samples[level], samples[costliest]) >= 0))
            costliest = level;
    return costliest;
}

struct value totals_trait(const struct access_totals *totals, enum access_trait trait, enum access_trait known)
{
    return totals->by_trait[known] || totals->by_trait[trait] ? COUNT_VALUE(totals->by_trait[trait]) : NULL_VALUE;
}

struct value mean_latency(uint64_t sum, uint64_t samples)
{
    return samples ? REAL_VALUE((double)sum / (double)samples) : NULL_VALUE;
}

struct value totals_percentile(const struct access_totals *totals, double share)
{
    /* Where all lie in one bucket, their mean says more than its middle. */
    uint64_t timed = totals->by_trait[ACCESS_TIMED];
    if (totals->latencies.used == 1)
        return COUNT_VALUE((totals->latency + timed / 2) / timed);
    return totals->latencies.used ? COUNT_VALUE(histogram_percentile(&totals->latencies, share)) : NULL_VALUE;
}

bool group_by_level(G_GNUC_UNUSED const struct profile *profile, const struct access_cell *cell, struct group_key *key)
{
    *key = (struct group_key){cell->kind.operation, cell->kind.level};
    return true;
}

bool group_by_instruction(const struct profile *profile, const struct access_cell *cell, struct group_key *key)
{
    const struct location *location = &profile->locations.items[cell->owner];
    *key = (struct group_key){location->address, profile->modules.items[location->module].first_alike};
    return operation_touches_memory(cell->kind.operation);
}

struct access_groups access_groups_make(const struct access_cells *cells, const struct profile *profile,
                                        grouping *key_of)
{
    struct access_groups groups = {cells, .next_cell = g_new(uint32_t, MAX(cells->list.count, 1))};
    struct id_map ids = {0};
    for (uint32_t i = 0; i < cells->list.count; i++) {
        const struct access_cell *cell = &cells->list.items[i];
        struct group_key key;
        if (!key_of(profile, cell, &key))
            continue;
        uint32_t id = id_map_intern(&ids, key.major, key.minor, groups.list.count);
        if (id >= groups.list.count)
            vec_push(&groups.list, (struct access_group){.key = key, .owner = cell->owner, .first_cell = NO_ID});
        struct access_group *group = &groups.list.items[id];
        group->samples += cell->samples;
        group->latency += cell->latency;
        groups.next_cell[i] = group->first_cell;
        group->first_cell = i;
    }
    id_map_clear(&ids);

    VEC_EACH(group, &groups.list)
        group->order = ~group->samples;
    vec_sort_by_key(&groups.list);
    VEC_EACH(group, &groups.list)
        group->order = ~group->latency;
    vec_sort_by_key(&groups.list);
    return groups;
}

struct access_totals access_group_totals(const struct access_groups *groups, const struct access_group *group)
{
    struct access_totals totals = {0};
    for (uint32_t i = group->first_cell; i != NO_ID; i = groups->next_cell[i]) {
        access_totals_count(&totals, &groups->cells->list.items[i]);
        histogram_merge(&totals.latencies, &groups->cells->list.items[i].latencies);
    }
    return totals;
}

const struct access_group *access_groups_find(struct access_groups *groups, struct group_key key)
{
    for (size_t i = groups->places.count; i < groups->list.count; i++)
        id_map_intern(&groups->places, groups->list.items[i].key.major, groups->list.items[i].key.minor, i);
    uint32_t place = id_map_get(&groups->places, key.major, key.minor);
    return place == NO_ID ? NULL : &groups->list.items[place];
}

void access_groups_clear(struct access_groups *groups)
{
    id_map_clear(&groups->places);
    vec_clear(&groups->list);
    g_clear_pointer(&groups->next_cell, g_free);
}

bool run_has_accesses(const struct run *run)
{
    return run->memory.by_location.list.count || run->memory.trace.has_trace || run->memory.watches_loads;
}
