#include "model/whole_stacks.h"

#include "model/arc_graph.h"
#include "model/exact_counts.h"
#include "model/given_stacks.h"

static bool needs_estimate(const struct profile *profile, const struct profile_event *event)
{
    return event->is_exact && event->has_stacks && profile->arcs.list.count;
}

bool whole_stacks_are_estimated(const struct profile *profile)
{
    VEC_EACH(event, &profile->events)
        if (needs_estimate(profile, event))
            return true;
    return false;
}

static uint32_t location_of_function(struct profile *profile, uint32_t id)
{
    const struct function *function = &profile->functions.items[id];
    struct frame frame = {id, 0, string_pool_id(&profile->strings, function->file)};
    return given_location_id(profile, (struct location){.module = function->module}, &frame, 1);
}

static void add_estimate(struct profile *profile, uint32_t event, uint32_t thread, stack_costs *costs)
{
    g_autofree bool *takes_thread = g_new0(bool, profile->threads.count);
    takes_thread[thread] = true;
    struct estimated_tree estimate;
    estimated_tree_of_threads(&estimate, profile, event, profile->keeps_threads_apart ? takes_thread : NULL);
    g_autofree uint32_t *stacks = g_new(uint32_t, estimate.self.count + 1);
    stacks[0] = ROOT_AS_RECORDED;
    for (size_t i = 1; i < estimate.self.count; i++) {
        const struct path_node *node = &estimate.tree.nodes.items[i];
        stacks[i] = path_tree_child(&profile->stacks, stacks[node->parent], location_of_function(profile, node->label));
        if (estimate.self.items[i])
            vec_push(costs, (struct stack_cost){event, thread, stacks[i], exact_cost(estimate.self.items[i])});
    }
    estimated_tree_clear(&estimate);
}

static int compare_costs(const void *left, const void *right)
{
    const struct stack_cost *a = left;
    const struct stack_cost *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread)
           : a->stack != b->stack ? COMPARE(a->stack, b->stack)
                                  : COMPARE(a->event, b->event);
}

stack_costs whole_stacks_build(struct profile *profile)
{
    stack_costs costs = {0};
    VEC_EACH(cost, &profile->costs)
        if (!needs_estimate(profile, &profile->events.items[cost->event]))
            vec_push(&costs, *cost);
    for (uint32_t id = 0; id < profile->events.count; id++) {
        const struct profile_event *event = &profile->events.items[id];
        if (!needs_estimate(profile, event) || !event->cost.total)
            continue;
        for (uint32_t thread = 0; thread < (profile->keeps_threads_apart ? event->thread_costs.count : 1); thread++)
            if (!profile->keeps_threads_apart || event->thread_costs.items[thread].total)
                add_estimate(profile, id, thread, &costs);
    }
    vec_sort(&costs, compare_costs);
    return costs;
}
