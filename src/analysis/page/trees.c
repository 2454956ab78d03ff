#include "analysis/page/trees.h"

#include "analysis/code_tables.h"
#include "analysis/tree_tables.h"
#include "base/whole.h"
#include "model/exact_counts.h"

enum {
    WHOLE_RUN_NODES = 100000, /* in each direction, shared among the events; likewise the next among their threads */
    THREAD_NODES = 60000,
    LEAST_NODES = 300,
    MOST_THREADS = 48,
    THREAD_FUNCTIONS = 200,
    FEW_STACKS = 5000, /* which are inverted whole before the budget applies */
};

const struct column tree_name_columns[] = {
    {.id = "function"}, {.id = "module"}, {.id = "inlined"}, {.id = "layer"}, {0}};
const struct column tree_list_columns[] = {
    {.id = "event"},   {.id = "thread"}, {.id = "inverted"}, {.id = "estimate"},     {.id = "total"},
    {.id = "samples"}, {.id = "first"},  {.id = "count"},    {.id = "merged_below"}, {0}};
static const struct column node_columns[] = {{.id = "depth"}, {.id = "name"},    {.id = "inclusive"},
                                             {.id = "self"},  {.id = "samples"}, {0}};
static const struct column function_columns[] = {EVENT_COLUMN,
                                                 {.id = "thread"},
                                                 COST_COLUMNS,
                                                 {"inclusive_share", "Inclusive", COLUMN_PLAIN},
                                                 {.id = "inclusive"},
                                                 {"function", "Function", COLUMN_NAME},
                                                 {"inlined", NULL, COLUMN_INLINED},
                                                 {"module", "Module", COLUMN_PATH},
                                                 {0}};

struct tree_tables tree_tables_begin(struct view *view)
{
    struct table *names = document_add_table(view->document, "names", NULL, tree_name_columns);
    for (uint32_t id = 0; id < view->profile->functions.count; id++) {
        const struct function *function = &view->profile->functions.items[id];
        const char *layer =
            function->module == NO_ID ? NULL : layer_names[profile_module(view->profile, function->module)->kind];
        table_add_row(names, view_function(view, id), view_module_of(view, id), FLAG_VALUE(function->is_inlined),
                      text_value(layer));
    }
    return (struct tree_tables){view, document_add_table(view->document, "trees", NULL, tree_list_columns),
                                document_add_table(view->document, "nodes", NULL, node_columns),
                                document_add_table(view->document, "thread_functions", "Functions", function_columns)};
}

static size_t count_from(const struct weighed_tree *weighed, uint64_t least)
{
    size_t count = 0;
    for (size_t node = 1; node < weighed->tree->nodes.count; node++)
        count += weighed->inclusive[node].samples && weighed->inclusive[node].total >= least;
    return count;
}

/* Within a tenth, the least cost from which on the nodes fit. */
static uint64_t least_to_fit(const struct weighed_tree *weighed, size_t budget)
{
    if (count_from(weighed, 0) <= budget)
        return 0;
    uint64_t low = 0;
    uint64_t high = weighed->inclusive[0].total;
    while (high - low > MAX(high / 10, 1)) {
        uint64_t middle = low + (high - low) / (low ? 2 : MIN(high, 16));
        *(count_from(weighed, middle) > budget ? &low : &high) = middle;
    }
    return high;
}

static void add_tree(struct tree_tables *tables, const struct weighed_tree *weighed, const char *thread,
                     bool is_inverted, uint64_t least)
{
    const struct view *view = tables->view;
    size_t first = table_row_count(tables->nodes);
    tree_rows rows = {0};
    tree_collect_rows(weighed, least, false, &rows);
    VEC_EACH(row, &rows)
        table_add_row(tables->nodes, COUNT_VALUE(row->depth), COUNT_VALUE(weighed->tree->nodes.items[row->node].label),
                      view_cost(view, weighed->inclusive[row->node]), view_cost(view, weighed->self[row->node]),
                      view_samples(view, weighed->inclusive[row->node]));
    bool is_whole = rows.count == count_from(weighed, 0);
    table_add_row(tables->trees, view_event(view), text_value(thread), FLAG_VALUE(is_inverted),
                  FLAG_VALUE(view->event->is_exact && view->event->has_stacks), view_cost(view, weighed->inclusive[0]),
                  view_samples(view, weighed->inclusive[0]), COUNT_VALUE(first), COUNT_VALUE(rows.count),
                  is_whole ? NULL_VALUE : view_cost(view, (struct cost){.total = least}));
    vec_clear(&rows);
}

void trees_add(struct tree_tables *tables, const struct weighed_tree *weighed, const char *thread, bool is_inverted,
               size_t budget)
{
    add_tree(tables, weighed, thread, is_inverted, least_to_fit(weighed, budget));
}

static void add_both_ways(struct tree_tables *tables, const struct weighed_tree *upright, const char *thread,
                          size_t budget)
{
    budget = MAX(budget, LEAST_NODES);
    trees_add(tables, upright, thread, false, budget);

    size_t stacks = 0;
    for (size_t node = 0; node < upright->tree->nodes.count; node++)
        stacks += upright->self[node].samples > 0;
    uint64_t least = stacks <= FEW_STACKS ? 0 : upright->inclusive[0].total / budget;
    struct path_tree tree;
    struct weighed_tree inverted;
    weighed_tree_invert(upright, least, &tree, &inverted);
    uint64_t fitting = least_to_fit(&inverted, budget);
    add_tree(tables, &inverted, thread, true, MAX(least, fitting));
    weighed_tree_clear(&inverted);
    path_tree_clear(&tree);
}

static struct value share_within(const struct weighed_tree *weighed, struct cost cost)
{
    return (struct value){VALUE_SHARE, .real = (double)cost.total / (double)MAX(weighed->inclusive[0].total, 1)};
}

/* The inclusive costs of an estimated tree are left out, since tables are exact. */
static void add_functions(struct tree_tables *tables, const struct weighed_tree *weighed, const char *thread)
{
    struct view *view = tables->view;
    const struct path_tree *tree = weighed->tree;
    size_t count = view->profile->functions.count;
    g_autofree uint32_t *keys = g_new(uint32_t, tree->nodes.count);
    g_autofree struct cost *self = g_new0(struct cost, count);
    for (size_t node = 1; node < tree->nodes.count; node++)
        cost_add(&self[keys[node] = tree->nodes.items[node].label], weighed->self[node]);
    bool has_inclusive = view->event->has_stacks && !view->event->is_exact;
    g_autofree struct cost *inclusive = has_inclusive ? weighed_tree_inclusive_by(weighed, keys, count) : NULL;
    view->top = THREAD_FUNCTIONS;
    ranking rows = view_rank(view, &(struct table){.column_count = 1}, self, inclusive, count);
    VEC_EACH(row, &rows)
        table_add_row(tables->thread_functions, view_event(view), text_value(thread), share_within(weighed, row->self),
                      view_cost(view, row->self), view_samples(view, row->self),
                      has_inclusive ? share_within(weighed, row->inclusive) : NULL_VALUE,
                      has_inclusive ? view_cost(view, row->inclusive) : NULL_VALUE, view_function(view, row->id),
                      FLAG_VALUE(view->profile->functions.items[row->id].is_inlined), view_module_of(view, row->id));
    vec_clear(&rows);
}

/* One thread's part of the call tree, as a tree of its own, so that the work follows its size and not the whole's. */
struct subtree {
    const struct path_tree *whole;
    struct path_tree tree;
    uint32_t *own_nodes;       /* by node of the whole; 0 if it has none */
    VEC(uint32_t) whole_nodes; /* those that have one */
    VEC(uint32_t) path;
    VEC(struct cost) self;
};

static void subtree_add(struct subtree *part, uint32_t node, struct cost cost)
{
    const struct path_node *nodes = part->whole->nodes.items;
    for (; node && !part->own_nodes[node]; node = nodes[node].parent)
        vec_push(&part->path, node);
    uint32_t own = part->own_nodes[node];
    while (part->path.count) {
        node = part->path.items[--part->path.count];
        own = part->own_nodes[node] = path_tree_add(&part->tree, own, nodes[node].label);
        vec_push(&part->whole_nodes, node);
    }
    vec_extend_to(&part->self, part->tree.nodes.count);
    g_assert(part->self.items);
    cost_add(&part->self.items[own], cost);
}

static void add_sampled_thread(struct tree_tables *tables, uint32_t thread, const char *name, size_t budget,
                               uint32_t *own_nodes)
{
    const struct view *view = tables->view;
    struct subtree part = {&view->stacks.tree, path_tree_rooted(), .own_nodes = own_nodes};
    EACH_COST_OF_EVENT(cost, view)
        if (cost->thread == thread)
            subtree_add(&part, view->stacks.of_node[cost->stack].call_node, cost->cost);
    struct weighed_tree weighed;
    weighed_tree_init(&weighed, &part.tree);
    for (size_t node = 0; node < part.self.count; node++)
        weighed.self[node] = part.self.items[node];
    weighed_tree_sum(&weighed);
    add_both_ways(tables, &weighed, name, budget);
    add_functions(tables, &weighed, name);

    VEC_EACH(node, &part.whole_nodes)
        own_nodes[*node] = 0;
    weighed_tree_clear(&weighed);
    path_tree_clear(&part.tree);
    vec_clear(&part.whole_nodes);
    vec_clear(&part.path);
    vec_clear(&part.self);
}

static void add_counted_thread(struct tree_tables *tables, uint32_t thread, const char *name, size_t budget)
{
    const struct view *view = tables->view;
    g_autofree bool *takes_thread = g_new0(bool, view->profile->threads.count);
    takes_thread[thread] = true;
    struct estimated_tree estimate;
    estimated_tree_of_threads(&estimate, view->profile, view->event_id, takes_thread);
    struct weighed_tree weighed;
    weighed_tree_of_estimate(&weighed, &estimate);
    add_both_ways(tables, &weighed, name, budget);
    add_functions(tables, &weighed, name);
    weighed_tree_clear(&weighed);
    estimated_tree_clear(&estimate);
}

static void add_threads(struct tree_tables *tables, size_t budget)
{
    struct view *view = tables->view;
    const struct report_options *given = view->options;
    view->options = &(struct report_options){0};
    view->top = MOST_THREADS;
    ranking threads = view_rank(view, &(struct table){.column_count = 1}, view->event->thread_costs.items, NULL,
                                view->event->thread_costs.count);
    g_autofree uint32_t *own_nodes = g_new0(uint32_t, view->stacks.tree.nodes.count);
    for (size_t i = 0; threads.count > 1 && i < threads.count; i++) {
        const struct ranked *row = &threads.items[i];
        const struct profile_thread *thread = &view->profile->threads.items[row->id];
        const char *name = document_text(view->document, "%s %d", thread->name ? thread->name : "thread", thread->tid);
        size_t own_budget = whole_part(view_share(view, row->self).real * (double)budget);
        if (view->event->is_exact)
            add_counted_thread(tables, row->id, name, own_budget);
        else
            add_sampled_thread(tables, row->id, name, own_budget, own_nodes);
    }
    vec_clear(&threads);
    view->options = given;
}

void trees_add_event(struct tree_tables *tables, size_t event_count)
{
    add_both_ways(tables, view_call_tree(tables->view), NULL, WHOLE_RUN_NODES / event_count);
    if (tables->view->profile->keeps_threads_apart)
        add_threads(tables, THREAD_NODES / event_count);
}
