#include "model/profile.h"

#include "symbols/demangle.h"

void profile_init(struct profile *profile)
{
    *profile = (struct profile){0};
    for (int root = 0; root < ROOT_COUNT; root++)
        vec_push(&profile->nodes, (struct stack_node){NO_ID, NO_ID});
}

void profile_clear(struct profile *profile)
{
    VEC_EACH(event, &profile->events) {
        vec_clear(&event->cpu_costs);
        vec_clear(&event->idle_totals);
    }
    vec_clear(&profile->events);
    vec_clear(&profile->modules);
    vec_clear(&profile->functions);
    vec_clear(&profile->frames);
    vec_clear(&profile->locations);
    vec_clear(&profile->nodes);
    vec_clear(&profile->processes);
    vec_clear(&profile->threads);
    vec_clear(&profile->costs);
    string_pool_clear(&profile->strings);
    id_map_clear(&profile->module_ids);
    id_map_clear(&profile->location_ids);
    id_map_clear(&profile->node_ids);
    id_map_clear(&profile->thread_ids);
    id_map_clear(&profile->cost_ids);
    id_map_clear(&profile->function_by_start);
    id_map_clear(&profile->function_by_name);
}

uint32_t profile_event_id(struct profile *profile, const struct profile_event *event)
{
    const char *name = string_pool_intern(&profile->strings, event->name);
    VEC_EACH(known, &profile->events) {
        if (known->name == name) {
            known->has_stacks |= event->has_stacks;
            known->has_cpu |= event->has_cpu;
            return (uint32_t)(known - profile->events.items);
        }
    }
    vec_push(&profile->events, *event);
    profile->events.items[profile->events.count - 1].name = name;
    return (uint32_t)profile->events.count - 1;
}

uint32_t profile_thread_id(struct profile *profile, uint32_t process, pid_t tid, const char *name)
{
    uint32_t name_id = string_pool_id(&profile->strings, name);
    uint32_t id = id_map_intern(&profile->thread_ids, id_pair(process, (uint32_t)tid), name_id, profile->threads.count);
    if (id == profile->threads.count)
        vec_push(&profile->threads,
                 (struct profile_thread){tid, string_pool_text(&profile->strings, name_id), process});
    return id;
}

uint32_t profile_add_module(struct profile *profile, struct module *module)
{
    module->profile_id = (uint32_t)profile->modules.count;
    uint32_t key = string_pool_id(&profile->strings, module->key);
    uint32_t first_alike = id_map_intern(&profile->module_ids, key, 0, module->profile_id);
    vec_push(&profile->modules, (struct profile_module){.module = module, .first_alike = first_alike});
    return module->profile_id;
}

void profile_add_samples(struct profile *profile, const struct sample_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct cost cost = {1, batch->period[i]};
        uint32_t id = id_map_intern(&profile->cost_ids, id_pair(batch->thread[i], batch->stack[i]), batch->event[i],
                                    profile->costs.count);
        if (id == profile->costs.count)
            vec_push(&profile->costs, (struct stack_cost){batch->event[i], batch->thread[i], batch->stack[i], {0}});
        cost_add(&profile->costs.items[id].cost, cost);

        struct profile_event *event = &profile->events.items[batch->event[i]];
        cost_add(&event->cost, cost);
        size_t cpu = batch->cpu[i];
        if (cpu == NO_CPU)
            continue;
        vec_extend_to(&event->cpu_costs, cpu + 1);
        cost_add(&event->cpu_costs.items[cpu], cost);
        if (profile->threads.items[batch->thread[i]].tid == 0) {
            vec_extend_to(&event->idle_totals, cpu + 1);
            event->idle_totals.items[cpu] += cost.total;
        }
    }
}

const char *profile_function_name(struct profile *profile, uint32_t function_id)
{
    struct function *function = &profile->functions.items[function_id];
    if (!function->name) {
        g_autofree char *plain = profile->keeps_mangled_names ? NULL : demangle(function->linkage_name);
        function->name = plain ? string_pool_intern(&profile->strings, plain) : function->linkage_name;
    }
    return function->name;
}
