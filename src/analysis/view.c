#include "analysis/view.h"

#include "analysis/diagnosis.h"
#include "analysis/side_events.h"
#include "model/exact_counts.h"

void weighed_tree_init(struct weighed_tree *weighed, const struct path_tree *tree)
{
    size_t count = tree->nodes.count;
    *weighed = (struct weighed_tree){tree, g_new0(struct cost, count), g_new0(struct cost, count),
                                     g_new0(uint32_t, count), g_new0(uint32_t, count)};
}

void weighed_tree_clear(struct weighed_tree *weighed)
{
    g_free(weighed->self);
    g_free(weighed->inclusive);
    g_free(weighed->first_child);
    g_free(weighed->next_sibling);
    *weighed = (struct weighed_tree){0};
}

static int compare_by_cost(const void *left, const void *right, void *costs)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    const struct cost *inclusive = costs;
    return inclusive[a].total != inclusive[b].total ? COMPARE(inclusive[b].total, inclusive[a].total) : COMPARE(a, b);
}

static void sort_children(struct weighed_tree *weighed)
{
    VEC(uint32_t) children = {0};
    for (size_t node = 0; node < weighed->tree->nodes.count; node++) {
        uint32_t *link = &weighed->first_child[node];
        if (!*link || !weighed->next_sibling[*link])
            continue;
        children.count = 0;
        for (uint32_t child = *link; child; child = weighed->next_sibling[child])
            vec_push(&children, child);
        vec_sort_with(&children, compare_by_cost, weighed->inclusive);
        VEC_EACH(child, &children) {
            *link = *child;
            link = &weighed->next_sibling[*child];
        }
        *link = 0;
    }
    vec_clear(&children);
}

void weighed_tree_sum(struct weighed_tree *weighed)
{
    for (uint32_t node = (uint32_t)weighed->tree->nodes.count; node-- > 0;) {
        cost_add(&weighed->inclusive[node], weighed->self[node]);
        if (!node || !weighed->inclusive[node].samples)
            continue;
        uint32_t parent = weighed->tree->nodes.items[node].parent;
        cost_add(&weighed->inclusive[parent], weighed->inclusive[node]);
        weighed->next_sibling[node] = weighed->first_child[parent];
        weighed->first_child[parent] = node;
    }
    sort_children(weighed);
}

struct cost *weighed_tree_inclusive_by(const struct weighed_tree *weighed, const uint32_t *key_of_node,
                                       size_t key_count)
{
    struct cost *sums = g_new0(struct cost, MAX(key_count, 1));
    g_autofree uint32_t *times_on_stack = g_new0(uint32_t, MAX(key_count, 1));
    for (uint32_t node = weighed->first_child[0]; node;) {
        if (key_of_node[node] != NO_ID && times_on_stack[key_of_node[node]]++ == 0)
            cost_add(&sums[key_of_node[node]], weighed->inclusive[node]);
        uint32_t next = weighed->first_child[node];
        for (; !next && node; node = weighed->tree->nodes.items[node].parent) {
            if (key_of_node[node] != NO_ID)
                times_on_stack[key_of_node[node]]--;
            next = weighed->next_sibling[node];
        }
        node = next;
    }
    return sums;
}

void weighed_tree_of_estimate(struct weighed_tree *weighed, const struct estimated_tree *estimate)
{
    weighed_tree_init(weighed, &estimate->tree);
    for (size_t node = 0; node < estimate->self.count; node++)
        weighed->self[node] = exact_cost(estimate->self.items[node]);
    weighed_tree_sum(weighed);
}

/* A stack on its way from its leaf to its root. */
struct climber {
    uint32_t leaf, at; /* in the upright tree */
    uint32_t reached;  /* in the inverted one */
};

/* All stacks climb a frame at a time, so that each new node's cost is known before it gets children. */
void weighed_tree_invert(const struct weighed_tree *upright, uint64_t least, struct path_tree *tree,
                         struct weighed_tree *inverted)
{
    enum {
        WHOLE_NODES = 4000000, /* a chain of calls inverts to the square of its length */
        KEPT_PARTS = 1000,
    };
    const struct path_node *calls = upright->tree->nodes.items;
    *tree = path_tree_rooted();
    VEC(struct climber) climbers = {0};
    VEC(uint64_t) totals = {0};
    for (uint32_t leaf = 1; leaf < upright->tree->nodes.count; leaf++)
        if (upright->self[leaf].samples)
            vec_push(&climbers, (struct climber){leaf, leaf, 0});
    g_autofree uint32_t *ends = g_new0(uint32_t, upright->tree->nodes.count);
    while (climbers.count) {
        VEC_EACH(climber, &climbers) {
            climber->reached = path_tree_child(tree, climber->reached, calls[climber->at].label);
            climber->at = calls[climber->at].parent;
            vec_extend_to(&totals, tree->nodes.count);
            g_assert(totals.items);
            totals.items[climber->reached] += upright->self[climber->leaf].total;
        }
        if (tree->nodes.count > WHOLE_NODES)
            least = MAX(least, upright->inclusive[0].total / KEPT_PARTS + 1);
        size_t kept = 0;
        VEC_EACH(climber, &climbers) {
            if (climber->at && totals.items[climber->reached] >= least)
                climbers.items[kept++] = *climber;
            else
                ends[climber->leaf] = climber->reached;
        }
        climbers.count = kept;
    }
    weighed_tree_init(inverted, tree);
    for (uint32_t leaf = 1; leaf < upright->tree->nodes.count; leaf++)
        cost_add(&inverted->self[ends[leaf]], upright->self[leaf]);
    weighed_tree_sum(inverted);
    /* Here a function's own cost belongs to the top row, not to the outermost caller, where the sums started. */
    for (uint32_t node = 1; node < tree->nodes.count; node++)
        inverted->self[node] = tree->nodes.items[node].parent ? (struct cost){0} : inverted->inclusive[node];
    vec_clear(&climbers);
    vec_clear(&totals);
}

static void forget_estimate(struct view *view)
{
    weighed_tree_clear(&view->estimated_calls);
    estimated_tree_clear(&view->estimate);
}

void view_clear(struct view *view)
{
    forget_estimate(view);
    side_events_free(view->side);
    diagnosis_free(view->diagnosis);
    g_free(view->core_classes);
    arc_graph_clear(&view->graph);
    weighed_tree_clear(&view->calls);
    named_stacks_clear(&view->stacks);
}

static void weigh_graph(struct view *view)
{
    forget_estimate(view);
    if (!view->graph.first_edge)
        arc_graph_build(&view->graph, view->profile, NULL);
    uint64_t *self = g_new0(uint64_t, view->profile->functions.count);
    for (size_t node = 1; node < view->stacks.tree.nodes.count; node++)
        self[view->stacks.tree.nodes.items[node].label] += view->calls.self[node].total;
    arc_graph_weigh(&view->graph, view->profile, view->event_id, self);
}

const struct weighed_tree *view_call_tree(struct view *view)
{
    struct weighed_tree *estimated = &view->estimated_calls;
    if (view->event->is_exact && !estimated->tree) {
        estimated_tree_build(&view->estimate, &view->graph);
        weighed_tree_of_estimate(estimated, &view->estimate);
    }
    return view->event->is_exact ? estimated : &view->calls;
}

size_t view_chosen_frames(const struct view *view, const struct location *location)
{
    const struct code_choice *choice = &view->choice;
    const struct frame *frames = location_frames(view->profile, location);
    if (!choice->functions)
        return choice->files ? frames->file != NO_ID && choice->files[frames->file] : frames->file == choice->file;
    size_t count = location->frame_count;
    while (count &&
           (frames[count - 1].function >= choice->function_count || !choice->functions[frames[count - 1].function]))
        count--;
    return count;
}

uint32_t view_main_event(const struct view *view)
{
    const struct profile *profile = view->profile;
    uint64_t most = 0;
    VEC_EACH(event, &profile->events)
        most = MAX(most, event->is_exact || event->is_of_calls       ? 0
                         : event->counts_waiting || event->is_summed ? MIN(event->cost.samples, 1)
                                                                     : event->cost.samples);
    uint32_t id = 0;
    while (id < profile->events.count && profile->events.items[id].cost.samples * 4 < most)
        id++;
    return id;
}

void view_select_event(struct view *view, uint32_t event)
{
    view->event_id = event;
    view->event = &view->profile->events.items[event];
    weighed_tree_clear(&view->calls);
    weighed_tree_init(&view->calls, &view->stacks.tree);
    EACH_COST_OF_EVENT(cost, view)
        cost_add(&view->calls.self[view->stacks.of_node[cost->stack].call_node], cost->cost);
    weighed_tree_sum(&view->calls);
    if (view->event->is_exact)
        weigh_graph(view);
}

struct row_order {
    const struct view *view;
    const struct table *table;
};

static int compare_ranked(const void *left, const void *right, void *context)
{
    const struct row_order *rows = context;
    const struct ranked *a = left;
    const struct ranked *b = right;
    int by_self = COMPARE(b->self.total, a->self.total);
    int by_inclusive = COMPARE(b->inclusive.total, a->inclusive.total);
    bool inclusive_first = rows->view->options->by_inclusive;
    int order = inclusive_first ? by_inclusive : by_self;
    order = order ? order : side_events_compare(rows->view, rows->table, a->id, b->id);
    order = order ? order : inclusive_first ? by_self : by_inclusive;
    return order ? order : COMPARE(a->id, b->id);
}

ranking view_rank(const struct view *view, struct table *table, const struct cost *self, const struct cost *inclusive,
                  size_t count)
{
    const struct report_options *options = view->options;
    bool inclusive_first = options->by_inclusive;
    double least = options->least_share * (double)view->event->cost.total;
    ranking rows = {0};
    if (view->is_side_event) {
        side_events_keep(view, table, 0, inclusive_first && inclusive ? inclusive : self, count);
        return rows;
    }
    for (uint32_t id = 0; id < count; id++) {
        struct ranked row = {id, self[id], inclusive ? inclusive[id] : self[id]};
        bool shows_callers = view->event->has_stacks && !options->hides_inclusive &&
                             (options->length != REPORT_SCREEN || inclusive_first);
        struct cost shown = shows_callers ? row.inclusive : row.self;
        if (shown.samples && (double)(inclusive_first ? shown : row.self).total >= least)
            vec_push(&rows, row);
    }
    vec_sort_with(&rows, compare_ranked, (&(struct row_order){view, table}));
    size_t kept = side_events_rows_to_threshold(view, table, &rows, inclusive_first && inclusive);
    kept = view->top ? MIN(kept, view->top) : kept;
    table->omitted_rows += rows.count - kept;
    rows.count = kept;
    side_events_set_rows(view, table, table_row_count(table), &rows);
    return rows;
}

struct value view_event(const struct view *view)
{
    return text_value(view->event->name);
}

struct value view_cost(const struct view *view, struct cost cost)
{
    return view->event->counts_time ? NANOSECONDS_VALUE(cost.total) : COUNT_VALUE(cost.total);
}

struct value view_samples(const struct view *view, struct cost cost)
{
    return view->event->is_exact || view->event->is_summed ? NULL_VALUE : COUNT_VALUE(cost.samples);
}

struct value view_calls(const struct view *view, uint64_t calls)
{
    return view->event->is_exact && view->profile->arcs.has_calls ? COUNT_VALUE(calls) : NULL_VALUE;
}

struct value view_share(const struct view *view, struct cost cost)
{
    return share_value(cost.total, view->event->cost.total);
}

struct value view_time(const struct view *view, struct cost cost)
{
    return view->event->counts_time ? NANOSECONDS_VALUE(cost.total) : NULL_VALUE;
}

struct value view_function(const struct view *view, uint32_t function)
{
    return text_value(profile_function_name(view->profile, function));
}

struct value view_module_of(const struct view *view, uint32_t function)
{
    uint32_t module = view->profile->functions.items[function].module;
    return text_value(module == NO_ID ? NULL : profile_module(view->profile, module)->name);
}
