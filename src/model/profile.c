#include "model/profile.h"

#include "symbols/demangle.h"

/* These tables outgrow the cache, so each loop asks early for what it will need this many samples later. */
enum {
    LOOK_AHEAD = 48
};

void profile_init(struct profile *profile)
{
    *profile = (struct profile){0};
    for (int root = 0; root < ROOT_COUNT; root++)
        path_tree_add(&profile->stacks, NO_ID, NO_ID);
}

void profile_clear(struct profile *profile)
{
    VEC_EACH(event, &profile->events) {
        vec_clear(&event->thread_costs);
        vec_clear(&event->cpu_costs);
        vec_clear(&event->idle_totals);
        vec_clear(&event->arc_costs);
    }
    vec_clear(&profile->events);
    vec_clear(&profile->modules);
    vec_clear(&profile->functions);
    vec_clear(&profile->frames);
    vec_clear(&profile->locations);
    path_tree_clear(&profile->stacks);
    vec_clear(&profile->first_costs);
    vec_clear(&profile->processes);
    vec_clear(&profile->threads);
    vec_clear(&profile->costs);
    sample_log_clear(&profile->log);
    string_pool_clear(&profile->strings);
    id_map_clear(&profile->module_ids);
    id_map_clear(&profile->location_ids);
    id_map_clear(&profile->bare_stack_ids);
    id_map_clear(&profile->thread_ids);
    id_map_clear(&profile->cost_ids);
    id_map_clear(&profile->function_by_start);
    id_map_clear(&profile->function_by_name);
    vec_clear(&profile->arcs.list);
    id_map_clear(&profile->arcs.ids);
    vec_clear(&profile->first_exact_stacks);
    id_map_clear(&profile->exact_frame_ids);
    id_map_clear(&profile->exact_stack_ids);
    id_map_clear(&profile->given_frame_ids);
    id_map_clear(&profile->given_chain_ids);
    id_map_clear(&profile->given_location_ids);
}

uint32_t profile_event_id(struct profile *profile, const struct profile_event *event)
{
    const char *name = string_pool_intern(&profile->strings, event->name);
    VEC_EACH(known, &profile->events) {
        if (known->name == name) {
            known->has_stacks |= event->has_stacks;
            known->has_cpu |= event->has_cpu;
            known->is_summed |= event->is_summed;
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

/* A binary with a build id is the same anywhere, and a kernel for as long as it stays where it was loaded. */
static uint32_t first_same_module(struct profile *profile, const struct module *module, uint32_t first_alike)
{
    const struct kernel_identity *kernel = &module->set->kernel_identity;
    if ((module_is_file(module) && module->identity.build_id.size) || module == module->set->unknown)
        return first_alike;
    if (module != module->set->kernel || !kernel->anchor_address || !kernel->build_id.size)
        return module->profile_id;
    uint32_t build = string_pool_id(&profile->strings, build_id_text(&kernel->build_id).hex);
    return id_map_intern(&profile->module_ids, kernel->anchor_address, build + 1, module->profile_id);
}

uint32_t profile_add_module(struct profile *profile, struct module *module)
{
    module->profile_id = (uint32_t)profile->modules.count;
    uint32_t key = string_pool_id(&profile->strings, module->key);
    uint32_t first_alike = id_map_intern(&profile->module_ids, key, 0, module->profile_id);
    uint32_t first_same = first_same_module(profile, module, first_alike);
    vec_push(&profile->modules, (struct profile_module){module, first_alike, .first_same = first_same});
    return module->profile_id;
}

uint32_t profile_function_by_name(struct profile *profile, struct function function, uint32_t name, uint32_t file)
{
    uint32_t id = id_map_intern(&profile->function_by_name, id_pair(name, file),
                                function.module << 1 | function.is_inlined, profile->functions.count);
    if (id == profile->functions.count) {
        function.linkage_name = string_pool_text(&profile->strings, name);
        function.file = string_pool_text(&profile->strings, file);
        vec_push(&profile->functions, function);
    }
    return id;
}

void profile_finish_batch(struct profile *profile, struct sample_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        profile->modules.items[batch->module[i]].leaf_samples++;
        if (batch->stack[i] != NO_ID)
            continue;
        const struct profile_module *modules = profile->modules.items;
        if (i + LOOK_AHEAD < batch->count)
            id_map_prefetch(&profile->bare_stack_ids, batch->address[i + LOOK_AHEAD],
                            modules[batch->module[i + LOOK_AHEAD]].first_same);
        batch->stack[i] = id_map_intern(&profile->bare_stack_ids, batch->address[i],
                                        modules[batch->module[i]].first_same, profile->stacks.nodes.count);
        if (batch->stack[i] == profile->stacks.nodes.count) {
            path_tree_add(&profile->stacks, ROOT_NO_STACK, (uint32_t)profile->locations.count);
            vec_push(&profile->locations, (struct location){.address = batch->address[i], .module = batch->module[i]});
        }
    }
}

static inline struct cost *cost_of(struct profile *profile, uint32_t event, uint32_t thread, uint32_t stack)
{
    uint32_t *first = &profile->first_costs.items[stack];
    if (!*first)
        *first = (uint32_t)profile->costs.count + 1;
    uint32_t id = *first - 1;
    if (id < profile->costs.count &&
        (profile->costs.items[id].event != event || profile->costs.items[id].thread != thread))
        id = id_map_intern(&profile->cost_ids, id_pair(thread, stack), event, profile->costs.count);
    if (id == profile->costs.count)
        vec_push(&profile->costs, (struct stack_cost){event, thread, stack, {0}});
    return &profile->costs.items[id].cost;
}

void profile_add_cost(struct profile *profile, struct stack_cost cost)
{
    vec_extend_to(&profile->first_costs, profile->stacks.nodes.count);
    cost_add(cost_of(profile, cost.event, profile->keeps_threads_apart ? cost.thread : 0, cost.stack), cost.cost);
    event_add_cost(&profile->events.items[cost.event], cost.thread, cost.cost);
}

void profile_add_samples(struct profile *profile, const struct sample_batch *batch)
{
    sample_log_add(&profile->log, batch);
    vec_extend_to(&profile->first_costs, profile->stacks.nodes.count);
    for (size_t i = 0; i < batch->count; i++) {
        if (i + LOOK_AHEAD < batch->count) {
            __builtin_prefetch(&profile->first_costs.items[batch->stack[i + LOOK_AHEAD]]);
            uint32_t coming = profile->first_costs.items[batch->stack[i + LOOK_AHEAD / 2]];
            if (coming)
                __builtin_prefetch(&profile->costs.items[coming - 1]);
        }
        struct cost cost = {1, batch->period[i]};
        uint32_t thread = batch->thread[i];
        cost_add(cost_of(profile, batch->event[i], profile->keeps_threads_apart ? thread : 0, batch->stack[i]), cost);

        struct profile_event *event = &profile->events.items[batch->event[i]];
        event_add_cost(event, thread, cost);
        size_t cpu = batch->cpu[i];
        if (cpu == NO_CPU)
            continue;
        vec_extend_to(&event->cpu_costs, cpu + 1);
        cost_add(&event->cpu_costs.items[cpu], cost);
        if (profile->threads.items[thread].tid == 0) {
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
