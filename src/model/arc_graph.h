/* The call arcs of a profile summed by function, and weighed by one event. */
#pragma once

#include "model/profile.h"

struct call_edge {
    uint32_t caller, callee;
    uint64_t calls;
    uint64_t cost;
};

/* The arrays are by function. */
struct arc_graph {
    size_t function_count;
    VEC(struct call_edge) edges; /* by caller */
    uint32_t *first_edge;        /* with one more entry, for the end */
    uint32_t *edge_of_arc;       /* NO_ID for the arcs of other threads */
    uint32_t *component;         /* the same for functions that can reach each other; a callee's is never higher */
    bool *is_in_cycle;           /* with another function */
    uint64_t *calls;

    uint64_t *self;
    uint64_t *inclusive; /* recursion is counted once */
    uint64_t total;
    uint64_t bounded_cost; /* the largest inclusive cost that is only an upper bound, or 0 */
};

/* `takes_thread` is NULL for all of them, or chooses among those of a profile that keeps them apart. */
void arc_graph_build(struct arc_graph *graph, const struct profile *profile, const bool *takes_thread);

/* Takes over `self`, which has the event's self cost of each function. It may be called again for another event. */
void arc_graph_weigh(struct arc_graph *graph, const struct profile *profile, uint32_t event, uint64_t *self);

void arc_graph_clear(struct arc_graph *graph);

/* Whether `cost`, of some calls along the edge, is 0 only because outer calls hold it. */
static inline bool arc_graph_hides_cost(const struct arc_graph *graph, const struct call_edge *edge, uint64_t cost)
{
    return !cost && graph->component[edge->caller] == graph->component[edge->callee];
}

/* Whether an arc's cost may hold the same work several times: it is in a cycle, and the file marks no recursion. */
static inline bool arc_graph_may_overlap(const struct arc_graph *graph, const struct profile *profile, size_t arc)
{
    const struct call_arc *ends = &profile->arcs.list.items[arc];
    return !profile->arcs.knows_recursion && graph->first_edge &&
           graph->component[ends->caller] == graph->component[ends->callee];
}

/* Stacks made up by sharing each function's cost among its callers, in proportion to what their calls cost. Every
 * function keeps its exact self cost, and recursion is folded into the outermost call. */
struct estimated_tree {
    struct path_tree tree; /* labelled with functions; node 0 is above every stack */
    VEC(uint64_t) self;    /* by node */
};

void estimated_tree_build(struct estimated_tree *estimate, const struct arc_graph *graph);
void estimated_tree_of_threads(struct estimated_tree *estimate, const struct profile *profile, uint32_t event,
                               const bool *takes_thread);
void estimated_tree_clear(struct estimated_tree *estimate);
