#include "analysis/page/neighbours.h"

#include "analysis/code_tables.h"

enum {
    MOST_ROWS = 120000 /* shared among the events */
};

/* `of` stands for all the functions of its name, such as inlined and ordinary copies. */
struct pair {
    uint32_t of, neighbour;
    uint32_t rank; /* of `of` */
    bool is_caller, has_cost;
    struct cost cost;
    uint64_t calls;
};

struct pairs {
    uint32_t *first_of_name; /* by function */
    VEC(struct pair) list;
    struct id_map ids;
};

struct table *neighbours_begin(struct view *view)
{
    static const struct column columns[] = {{.id = "event"},     {.id = "of"},      {.id = "is_caller"}, {.id = "name"},
                                            {.id = "inclusive"}, {.id = "samples"}, {.id = "calls"},     {0}};
    return document_add_table(view->document, "neighbours", NULL, columns);
}

static uint32_t pair_id(struct pairs *pairs, uint32_t caller, uint32_t callee, bool is_caller)
{
    struct pair pair = {.of = pairs->first_of_name[is_caller ? callee : caller],
                        .neighbour = is_caller ? caller : callee,
                        .is_caller = is_caller};
    uint32_t id = id_map_intern(&pairs->ids, id_pair(pair.of, pair.neighbour), is_caller, pairs->list.count);
    if (id == pairs->list.count)
        vec_push(&pairs->list, pair);
    return id;
}

static void pair_on_stacks(const struct view *view, struct pairs *pairs, bool is_caller)
{
    const struct path_tree *tree = view->calls.tree;
    size_t first = pairs->list.count;
    g_autofree uint32_t *keys = g_new(uint32_t, tree->nodes.count);
    for (size_t id = 1; id < tree->nodes.count; id++) {
        const struct path_node *node = &tree->nodes.items[id];
        keys[id] = node->parent && view->calls.inclusive[id].samples
                       ? pair_id(pairs, tree->nodes.items[node->parent].label, node->label, is_caller)
                       : NO_ID;
    }
    g_autofree struct cost *costs = weighed_tree_inclusive_by(&view->calls, keys, pairs->list.count);
    for (size_t id = first; id < pairs->list.count; id++) {
        pairs->list.items[id].cost = costs[id];
        pairs->list.items[id].has_cost = true;
    }
}

static void pair_on_arcs(const struct view *view, struct pairs *pairs, bool is_caller)
{
    VEC_EACH(edge, &view->graph.edges) {
        uint32_t id = pair_id(pairs, edge->caller, edge->callee, is_caller);
        struct pair *pair = &pairs->list.items[id];
        pair->cost.total += edge->cost;
        pair->calls += edge->calls;
        pair->has_cost |= !arc_graph_hides_cost(&view->graph, edge, edge->cost);
    }
}

static uint32_t *first_of_each_name(struct profile *profile)
{
    uint32_t *first = g_new(uint32_t, profile->functions.count);
    struct id_map ids = {0};
    for (uint32_t id = 0; id < profile->functions.count; id++)
        first[id] = id_map_intern(&ids, (uintptr_t)profile_function_name(profile, id), 0, id);
    id_map_clear(&ids);
    return first;
}

static void rank_pairs(struct view *view, struct pairs *pairs)
{
    const struct report_options *given = view->options;
    view->options = &(struct report_options){.by_inclusive = true};
    view->top = 0;
    ranking rows = rank_functions(view, &(struct table){.column_count = 1});
    view->options = given;
    g_autofree uint32_t *ranks = g_new0(uint32_t, view->profile->functions.count);
    for (size_t rank = rows.count; rank-- > 0;)
        ranks[pairs->first_of_name[rows.items[rank].id]] = (uint32_t)rank;
    VEC_EACH(pair, &pairs->list)
        pair->rank = ranks[pair->of];
    vec_clear(&rows);
}

static int compare_pairs(const void *left, const void *right)
{
    const struct pair *a = left;
    const struct pair *b = right;
    int order = COMPARE(id_pair(a->rank, a->of), id_pair(b->rank, b->of));
    order = order ? order : COMPARE(b->cost.total, a->cost.total);
    return order ? order : COMPARE(id_pair(a->neighbour, a->is_caller), id_pair(b->neighbour, b->is_caller));
}

void neighbours_add_event(struct view *view, struct table *table, size_t event_count)
{
    g_autofree uint32_t *first_of_name = first_of_each_name(view->profile);
    struct pairs pairs = {.first_of_name = first_of_name};
    for (int is_caller = 0; is_caller < 2; is_caller++)
        (view->event->is_exact ? pair_on_arcs : pair_on_stacks)(view, &pairs, is_caller);
    rank_pairs(view, &pairs);
    vec_sort(&pairs.list, compare_pairs);
    for (size_t i = 0; i < pairs.list.count; i++) {
        const struct pair *pair = &pairs.list.items[i];
        /* A function has all its rows or none. */
        if (i > MOST_ROWS / event_count && pair->of != pair[-1].of) {
            table->omitted_rows += pairs.list.count - i;
            break;
        }
        table_add_row(table, view_event(view), COUNT_VALUE(pair->of), FLAG_VALUE(pair->is_caller),
                      COUNT_VALUE(pair->neighbour), pair->has_cost ? view_cost(view, pair->cost) : NULL_VALUE,
                      view_samples(view, pair->cost), view_calls(view, pair->calls));
    }
    vec_clear(&pairs.list);
    id_map_clear(&pairs.ids);
}
