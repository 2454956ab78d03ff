#include "model/arc_graph.h"

#include "base/radix_sort.h"
#include "model/exact_counts.h"

struct sorted_arc {
    uint64_t ends;
    uint64_t arc;
};

static void sum_arcs(struct arc_graph *graph, const struct profile *profile, const bool *takes_thread)
{
    VEC(struct sorted_arc) sorted = {0};
    for (size_t i = 0; i < profile->arcs.list.count; i++) {
        const struct call_arc *arc = &profile->arcs.list.items[i];
        graph->edge_of_arc[i] = NO_ID;
        if (!takes_thread || takes_thread[arc->thread])
            vec_push(&sorted, (struct sorted_arc){id_pair(arc->caller, arc->callee), i});
    }
    vec_sort_by_key(&sorted);
    VEC_EACH(entry, &sorted) {
        const struct call_arc *arc = &profile->arcs.list.items[entry->arc];
        if (entry == sorted.items || entry->ends != entry[-1].ends) {
            vec_push(&graph->edges, (struct call_edge){.caller = arc->caller, .callee = arc->callee});
            graph->first_edge[arc->caller + 1]++;
        }
        graph->edge_of_arc[entry->arc] = (uint32_t)graph->edges.count - 1;
        graph->edges.items[graph->edges.count - 1].calls += arc->calls;
        graph->calls[arc->callee] += arc->calls;
    }
    for (size_t function = 0; function < graph->function_count; function++)
        graph->first_edge[function + 1] += graph->first_edge[function];
    vec_clear(&sorted);
}

/* Tarjan's algorithm, with a stack of its own because a chain of calls can be of any length. */
struct search {
    struct arc_graph *graph;
    uint32_t *order, *lowest, *next_edge; /* by function; the order is 0 until it is reached */
    uint32_t reached, components;
    VEC(uint32_t) path, unplaced;
};

static void enter(struct search *search, uint32_t function)
{
    search->order[function] = search->lowest[function] = ++search->reached;
    search->next_edge[function] = search->graph->first_edge[function];
    search->graph->component[function] = NO_ID;
    vec_push(&search->path, function);
    vec_push(&search->unplaced, function);
}

static void leave(struct search *search, uint32_t function)
{
    if (--search->path.count) {
        uint32_t *lowest = &search->lowest[search->path.items[search->path.count - 1]];
        *lowest = MIN(*lowest, search->lowest[function]);
    }
    if (search->lowest[function] != search->order[function])
        return;
    bool is_cycle = search->unplaced.items[search->unplaced.count - 1] != function;
    for (uint32_t member = NO_ID; member != function;) {
        member = search->unplaced.items[--search->unplaced.count];
        search->graph->component[member] = search->components;
        search->graph->is_in_cycle[member] = is_cycle;
    }
    search->components++;
}

static void find_components(struct arc_graph *graph)
{
    size_t count = graph->function_count;
    g_autofree uint32_t *numbers = g_new0(uint32_t, 3 * count + 1);
    struct search search = {graph, numbers, numbers + count, .next_edge = numbers + 2 * count};
    for (uint32_t start = 0; start < count; start++) {
        if (!search.order[start])
            enter(&search, start);
        while (search.path.count) {
            uint32_t function = search.path.items[search.path.count - 1];
            if (search.next_edge[function] == graph->first_edge[function + 1]) {
                leave(&search, function);
                continue;
            }
            uint32_t callee = graph->edges.items[search.next_edge[function]++].callee;
            if (!search.order[callee])
                enter(&search, callee);
            else if (graph->component[callee] == NO_ID)
                search.lowest[function] = MIN(search.lowest[function], search.order[callee]);
        }
    }
    vec_clear(&search.path);
    vec_clear(&search.unplaced);
}

void arc_graph_build(struct arc_graph *graph, const struct profile *profile, const bool *takes_thread)
{
    size_t count = profile->functions.count;
    *graph = (struct arc_graph){.function_count = count,
                                .first_edge = g_new0(uint32_t, count + 1),
                                .edge_of_arc = g_new(uint32_t, profile->arcs.list.count),
                                .component = g_new(uint32_t, count),
                                .is_in_cycle = g_new(bool, count),
                                .calls = g_new0(uint64_t, count),
                                .inclusive = g_new(uint64_t, count)};
    sum_arcs(graph, profile, takes_thread);
    find_components(graph);
}

/* Outside a cycle, a function costs what it spends and what its calls do. Inside one, that would count the same work
 * at each turn; but no member costs more than the cycle as a whole. */
static void settle_cycles(struct arc_graph *graph, bool knows_recursion)
{
    g_autofree uint64_t *of_component = g_new0(uint64_t, graph->function_count + 1);
    g_autofree uint64_t *called_for = g_new0(uint64_t, graph->function_count + 1);
    for (size_t function = 0; function < graph->function_count; function++)
        of_component[graph->component[function]] += graph->self[function];
    VEC_EACH(edge, &graph->edges) {
        called_for[edge->callee] += edge->cost;
        if (graph->component[edge->caller] != graph->component[edge->callee])
            of_component[graph->component[edge->caller]] += edge->cost;
    }
    graph->bounded_cost = 0;
    for (size_t function = 0; function < graph->function_count; function++) {
        uint64_t cost = graph->inclusive[function];
        if (graph->is_in_cycle[function] && knows_recursion && called_for[function])
            cost = MAX(called_for[function], graph->self[function]);
        /* Callgrind's calls hold the last few instructions of a run, which its self costs lack. */
        graph->inclusive[function] = MIN(MIN(cost, of_component[graph->component[function]]), graph->total);
        if (graph->is_in_cycle[function] && !knows_recursion)
            graph->bounded_cost = MAX(graph->bounded_cost, graph->inclusive[function]);
    }
}

void arc_graph_weigh(struct arc_graph *graph, const struct profile *profile, uint32_t event, uint64_t *self)
{
    g_free(graph->self);
    graph->self = self;
    graph->total = 0;
    for (size_t function = 0; function < graph->function_count; function++)
        graph->total += graph->inclusive[function] = self[function];
    VEC_EACH(edge, &graph->edges)
        edge->cost = 0;
    for (size_t arc = 0; arc < profile->arcs.list.count; arc++)
        if (graph->edge_of_arc[arc] != NO_ID)
            graph->edges.items[graph->edge_of_arc[arc]].cost += arc_cost(&profile->events.items[event], arc);
    VEC_EACH(edge, &graph->edges)
        graph->inclusive[edge->caller] += edge->cost;
    settle_cycles(graph, profile->arcs.knows_recursion);
    VEC_EACH(edge, &graph->edges)
        edge->cost = MIN(edge->cost, graph->inclusive[edge->callee]);
}

void arc_graph_clear(struct arc_graph *graph)
{
    vec_clear(&graph->edges);
    g_free(graph->first_edge);
    g_free(graph->edge_of_arc);
    g_free(graph->component);
    g_free(graph->is_in_cycle);
    g_free(graph->calls);
    g_free(graph->self);
    g_free(graph->inclusive);
    *graph = (struct arc_graph){0};
}
