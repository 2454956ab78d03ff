#include "model/zones_profile.h"

#include "model/given_stacks.h"

static uint32_t thread_of(struct given_stacks *given, const struct zone_lane *lane)
{
    const char *name = lane->name ? lane->name : lane->process ? lane->process : "thread";
    struct profile_process process = {MAX(lane->pid, 0), .name = lane->process ? lane->process : name};
    return given_thread_id(given, process, MAX(lane->tid, 0), name);
}

uint32_t zones_add_to_profile(struct run *run)
{
    const struct zones *zones = &run->timeline.zones;
    struct profile *profile = &run->profile;
    bool has_time = false;
    VEC_EACH(node, &zones->nodes)
        has_time |= node->self_ns > 0;
    if (!has_time)
        return NO_ID;
    struct sample_filter takes_all = {0};
    struct given_stacks given;
    given_stacks_open(&given, run, &takes_all, &(struct symbol_search){0});
    uint32_t event = given_event_id(
        &given, &(struct profile_event){ZONES_EVENT_NAME, .counts_time = true, .has_stacks = true, .is_summed = true});
    uint32_t module = profile_module_id(profile, module_for_data(given.modules, "[zones]"));

    g_autofree uint32_t *stacks = g_new0(uint32_t, zones->nodes.count);
    uint32_t thread = 0;
    for (size_t i = 1; i < zones->nodes.count; i++) {
        const struct path_node *path = &zones->tree.nodes.items[i];
        const struct zone_node *node = &zones->nodes.items[i];
        if (!path->parent) { /* a lane, whose nodes follow */
            thread = thread_of(&given, &zones->lanes.items[node->lane]);
            stacks[i] = ROOT_AS_RECORDED;
            continue;
        }
        struct frame frame = {given_function_id(profile, module, zones_text(zones, path->label), NULL, false), 0,
                              NO_ID};
        uint32_t location = given_location_id(profile, (struct location){.module = module}, &frame, 1);
        stacks[i] = path_tree_child(&profile->stacks, stacks[path->parent], location);
        if (node->self_ns)
            profile_add_cost(profile, (struct stack_cost){event, thread, stacks[i], {1, node->self_ns}});
    }
    given_stacks_close(&given);
    return event;
}
