#include "model/exact_counts.h"

enum {
    RUN_LENGTH = 32 /* of a stack's costs that lie side by side, and so are found without hashing */
};

uint32_t exact_function_id(struct profile *profile, uint32_t module, uint32_t name, uint32_t file)
{
    size_t known_count = profile->functions.count;
    uint32_t id = profile_function_by_name(profile, (struct function){.module = module}, name, file);
    if (id == known_count) {
        struct function *function = &profile->functions.items[id];
        function->has_bounds = strcmp(function->linkage_name, UNKNOWN_FUNCTION_NAME) != 0;
        function->is_named = function->has_bounds && !g_str_has_prefix(function->linkage_name, "0x");
    }
    return id;
}

uint32_t exact_frame_id(struct profile *profile, struct frame frame)
{
    uint32_t id = id_map_intern(&profile->exact_frame_ids, id_pair(frame.function, frame.file), frame.line,
                                profile->frames.count);
    if (id == profile->frames.count)
        vec_push(&profile->frames, frame);
    return id;
}

uint32_t exact_add_location(struct profile *profile, uint32_t frame, uint64_t address)
{
    uint32_t module = profile->functions.items[profile->frames.items[frame].function].module;
    vec_push(&profile->locations,
             (struct location){.address = address, .module = module, .first_frame = frame, .frame_count = 1});
    return (uint32_t)profile->locations.count - 1;
}

uint32_t exact_stack_id(struct profile *profile, uint32_t frame, uint64_t address)
{
    /* Without addresses a frame has only one stack, so the first needs no hashing. */
    vec_extend_to(&profile->first_exact_stacks, (size_t)frame + 1);
    uint32_t *first = &profile->first_exact_stacks.items[frame];
    uint32_t id = *first = *first ? *first : (uint32_t)profile->stacks.nodes.count;
    if (id < profile->stacks.nodes.count && stack_leaf(profile, id)->address != address)
        id = id_map_intern(&profile->exact_stack_ids, address, frame, profile->stacks.nodes.count);
    return id < profile->stacks.nodes.count
               ? id
               : path_tree_add(&profile->stacks, ROOT_NO_STACK, exact_add_location(profile, frame, address));
}

static struct cost *cost_of(struct profile *profile, uint32_t event, uint32_t thread, uint32_t stack)
{
    size_t first = profile->first_costs.items[stack] - 1;
    size_t id = first;
    for (; id < profile->costs.count && id - first < RUN_LENGTH && profile->costs.items[id].stack == stack; id++)
        if (profile->costs.items[id].event == event && profile->costs.items[id].thread == thread)
            return &profile->costs.items[id].cost;
    if (id < profile->costs.count || id - first == RUN_LENGTH)
        id = id_map_intern(&profile->cost_ids, id_pair(thread, stack), event, profile->costs.count);
    if (id == profile->costs.count)
        vec_push(&profile->costs, (struct stack_cost){event, thread, stack, {0}});
    return &profile->costs.items[id].cost;
}

void exact_add_self(struct profile *profile, uint32_t thread, uint32_t stack, const struct event_count *counts,
                    size_t count)
{
    vec_extend_to(&profile->first_costs, profile->stacks.nodes.count);
    bool is_new = !profile->first_costs.items[stack];
    if (is_new && count)
        profile->first_costs.items[stack] = (uint32_t)profile->costs.count + 1;
    uint32_t kept_thread = profile->keeps_threads_apart ? thread : 0;
    for (size_t i = 0; i < count; i++) {
        struct cost cost = {1, counts[i].count};
        if (is_new && i < RUN_LENGTH)
            vec_push(&profile->costs, (struct stack_cost){counts[i].event, kept_thread, stack, cost});
        else
            cost_add(cost_of(profile, counts[i].event, kept_thread, stack), cost);
        event_add_cost(&profile->events.items[counts[i].event], thread, cost);
    }
}

void exact_add_calls(struct profile *profile, struct call_arc arc, const struct event_count *counts, size_t count)
{
    struct call_arcs *arcs = &profile->arcs;
    arc.thread = profile->keeps_threads_apart ? arc.thread : 0;
    size_t id = id_map_intern(&arcs->ids, id_pair(arc.site, arc.callee), arc.thread, arcs->list.count);
    if (id == arcs->list.count)
        vec_push(&arcs->list, arc);
    else
        arcs->list.items[id].calls += arc.calls;
    arcs->has_calls |= arc.calls > 0;
    for (size_t i = 0; i < count && arc.caller != arc.callee; i++) {
        struct profile_event *event = &profile->events.items[counts[i].event];
        vec_extend_to(&event->arc_costs, id + 1);
        event->has_wrapped |=
            __builtin_add_overflow(event->arc_costs.items[id], counts[i].count, &event->arc_costs.items[id]);
    }
}

bool profile_is_exact(const struct profile *profile)
{
    VEC_EACH(event, &profile->events)
        if (!event->is_exact)
            return false;
    return profile->events.count > 0;
}
