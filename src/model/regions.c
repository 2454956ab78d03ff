#include "model/regions.h"

#include <math.h>

struct counted_region *regions_intern(struct regions *regions, const char *unit, const char *name)
{
    struct string_pool *strings = &regions->counts.strings;
    uint32_t unit_id = string_pool_id(strings, unit);
    uint32_t name_id = string_pool_id(strings, name);
    uint32_t id = id_map_intern(&regions->ids, unit_id, name_id, regions->list.count);
    if (id == regions->list.count)
        vec_push(&regions->list, (struct counted_region){string_pool_text(strings, unit_id),
                                                         .name = string_pool_text(strings, name_id)});
    return &regions->list.items[id];
}

static void note_event(struct counted_region *region, const char *event)
{
    VEC_EACH(known, &region->events)
        if (*known == event)
            return;
    vec_push(&region->events, event);
}

struct region_pass *regions_intern_pass(struct regions *regions, struct counted_region *region, char *const *events,
                                        bool has_cores)
{
    struct string_pool *strings = &regions->counts.strings;
    g_autofree char *joined = g_strjoinv(",", (char **)events);
    const char *key = string_pool_intern(strings, joined);
    VEC_EACH(pass, &region->passes)
        if (pass->events == key && pass->has_cores == has_cores)
            return pass;
    for (char *const *event = events; *event; event++)
        note_event(region, string_pool_intern(strings, *event));
    vec_push(&region->passes,
             (struct region_pass){regions->pass_count++, key, has_cores, .least_cycles = NAN, .most_cycles = NAN});
    return &region->passes.items[region->passes.count - 1];
}

void regions_add(struct regions *regions, const struct region_pass *pass, const char *scope, const char *event,
                 double value)
{
    regions->counts.pass = pass->id;
    counters_add(&regions->counts, scope, event, value);
}

double regions_sum(struct regions *regions, const struct region_pass *pass, const char *scope, const char *event)
{
    const struct counter *counter = counters_find_in_pass(&regions->counts, pass->id, scope, event);
    return counter ? counter->value : NAN;
}

void regions_clear(struct regions *regions)
{
    VEC_EACH(region, &regions->list) {
        vec_clear(&region->passes);
        vec_clear(&region->events);
    }
    vec_clear(&regions->list);
    counters_clear(&regions->counts);
    id_map_clear(&regions->ids);
}
