#include "analysis/graph_table.h"

#include "analysis/code_tables.h"
#include "analysis/side_events.h"
#include "base/radix_sort.h"
#include "model/exact_counts.h"

enum {
    BRIEF_NEIGHBOURS = 8 /* on each side, where the number of functions is limited too */
};

struct keyed_edge {
    uint64_t key;
    uint64_t edge;
};

/* The edges by one of their ends, the costliest first. */
struct edge_index {
    VEC(struct keyed_edge) edges;
    uint32_t *first; /* by function, with one more for the end */
};

static struct edge_index index_edges(const struct arc_graph *graph, bool by_callee)
{
    struct edge_index index = {.first = g_new0(uint32_t, graph->function_count + 1)};
    for (size_t i = 0; i < graph->edges.count; i++)
        vec_push(&index.edges, (struct keyed_edge){~graph->edges.items[i].cost, i});
    vec_sort_by_key(&index.edges);
    VEC_EACH(entry, &index.edges) {
        entry->key = by_callee ? graph->edges.items[entry->edge].callee : graph->edges.items[entry->edge].caller;
        index.first[entry->key + 1]++;
    }
    vec_sort_by_key(&index.edges);
    for (size_t function = 0; function < graph->function_count; function++)
        index.first[function + 1] += index.first[function];
    return index;
}

static void edge_index_clear(struct edge_index *index)
{
    vec_clear(&index->edges);
    g_free(index->first);
}

/* The id of a function's row is the function's; those of the edges follow. */
struct listing {
    struct view *view;
    struct table *table;
    ranking rows;
};

static void add_row(struct listing *listing, uint32_t of, const char *relation, uint32_t id, uint32_t function,
                    const uint64_t *count, uint64_t calls)
{
    struct view *view = listing->view;
    table_add_row(listing->table, view_event(view), view_function(view, of), text_value(relation),
                  count ? view_share(view, exact_cost(*count)) : NULL_VALUE,
                  count ? view_cost(view, exact_cost(*count)) : NULL_VALUE, view_calls(view, calls),
                  view_function(view, function), view_module_of(view, function));
    vec_push(&listing->rows, (struct ranked){.id = id});
}

static void add_neighbours(struct listing *listing, const struct edge_index *index, uint32_t function, bool are_callers)
{
    const struct view *view = listing->view;
    const struct arc_graph *graph = &view->graph;
    size_t count = index->first[function + 1] - index->first[function];
    size_t shown = view->top && view->options->length != REPORT_FULL ? MIN(count, BRIEF_NEIGHBOURS) : count;
    listing->table->omitted_rows += count - shown;
    for (size_t i = 0; i < shown; i++) {
        size_t id = index->edges.items[index->first[function] + i].edge;
        const struct call_edge *edge = &graph->edges.items[id];
        add_row(listing, function, are_callers ? "caller" : "callee", (uint32_t)(graph->function_count + id),
                are_callers ? edge->caller : edge->callee,
                arc_graph_hides_cost(graph, edge, edge->cost) ? NULL : &edge->cost, edge->calls);
    }
}

static void keep_edge_costs(const struct view *view, const struct table *table)
{
    const struct arc_graph *graph = &view->graph;
    g_autofree struct cost *costs = g_new(struct cost, graph->edges.count);
    for (size_t i = 0; i < graph->edges.count; i++)
        costs[i] = exact_cost(graph->edges.items[i].cost);
    side_events_keep(view, table, graph->function_count, costs, graph->edges.count);
}

static void fill_call_graph(struct view *view, struct table *table)
{
    if (!view->event->is_exact)
        return;
    ranking functions = rank_functions(view, table);
    if (view->is_side_event) {
        keep_edge_costs(view, table);
        return;
    }
    const struct report_options *options = view->options;
    struct edge_index callers = index_edges(&view->graph, true);
    struct edge_index callees = index_edges(&view->graph, false);
    struct listing listing = {view, table, {0}};
    size_t first_row = table_row_count(table);
    VEC_EACH(row, &functions) {
        if (options->tree != TREE_CALLING)
            add_neighbours(&listing, &callers, row->id, true);
        add_row(&listing, row->id, options->by_inclusive ? "inclusive" : "self", row->id, row->id,
                options->by_inclusive ? &row->inclusive.total : &row->self.total, view->graph.calls[row->id]);
        if (options->tree != TREE_CALLER)
            add_neighbours(&listing, &callees, row->id, false);
    }
    side_events_set_rows(view, table, first_row, &listing.rows);
    vec_clear(&listing.rows);
    vec_clear(&functions);
    edge_index_clear(&callers);
    edge_index_clear(&callees);
}

static bool has_arcs(const struct run *run)
{
    return run->profile.arcs.list.count;
}

const struct table_kind call_graph_table = {"call_graph",
                                            "Call graph",
                                            (const struct column[]){{"event", NULL, COLUMN_PLAIN},
                                                                    {"of", NULL, COLUMN_GROUP},
                                                                    {"relation", "Relation", COLUMN_PLAIN},
                                                                    {"share", "Share", COLUMN_BAR},
                                                                    {"cost", "Cost", COLUMN_PLAIN},
                                                                    {"calls", "Calls", COLUMN_PLAIN},
                                                                    {"function", "Function", COLUMN_NAME},
                                                                    {"module", "Module", COLUMN_PATH},
                                                                    {0}},
                                            .fill = fill_call_graph,
                                            .applies = has_arcs,
                                            .has_side_events = true};
