/* Functions are placed callers first. By a function's turn it has all its nodes, so its self cost can be split among
 * them to the last unit. An edge that leads back to a function which is placed already is left out. */
#include "base/radix_sort.h"
#include "model/arc_graph.h"

/* Paths can be as many as two to the power of the depth. So an edge is spelt out under a node only where it has this
 * part of the total; the rest goes under the caller's heaviest node. */
static const double LEAST_SHARE = 1e-4;

/* What its callers may leave unexplained of a function's cost before it is a root too. */
static const double ROOT_SHARE = 1e-3;

struct node_share {
    double weight;
    uint32_t next_alike; /* the next node of the same function, or 0 */
};

struct placement {
    uint32_t first_node;
    uint32_t waiting_edges; /* from callers that are not placed yet */
    double called_for;      /* the cost of all the edges into it */
    double arrived;         /* the weight of its nodes */
    bool is_placed;
    GSequenceIter *candidate;
};

struct builder {
    struct estimated_tree *estimate;
    const struct arc_graph *graph;
    struct placement *functions;
    VEC(struct node_share) nodes;
    VEC(uint32_t) ready;
    GSequence *candidates; /* to break a cycle at, the best first */
};

static double arrived_share(const struct builder *builder, uint32_t function)
{
    return builder->functions[function].arrived / (double)MAX(builder->graph->inclusive[function], 1);
}

/* The outermost cycle comes first, and in it the function that loses least with its remaining callers. */
static int compare_candidates(const void *left, const void *right, void *context)
{
    const struct builder *builder = context;
    uint32_t a = GPOINTER_TO_UINT(left);
    uint32_t b = GPOINTER_TO_UINT(right);
    int order = COMPARE(builder->graph->component[b], builder->graph->component[a]);
    order = order ? order : COMPARE(arrived_share(builder, b), arrived_share(builder, a));
    return order ? order : COMPARE(a, b);
}

static void add_node(struct builder *builder, uint32_t parent, uint32_t function, double weight)
{
    struct placement *placement = &builder->functions[function];
    vec_push(&builder->nodes, (struct node_share){weight, placement->first_node});
    placement->first_node = path_tree_add(&builder->estimate->tree, parent, function);
    placement->arrived += weight;
}

static void queue(struct builder *builder, uint32_t function)
{
    struct placement *placement = &builder->functions[function];
    g_clear_pointer(&placement->candidate, g_sequence_remove);
    if (!placement->waiting_edges)
        vec_push(&builder->ready, function);
    else if (builder->graph->is_in_cycle[function])
        placement->candidate =
            g_sequence_insert_sorted(builder->candidates, GUINT_TO_POINTER(function), compare_candidates, builder);
}

struct heavy_node {
    uint64_t lightness;
    uint64_t node;
};

/* `nodes` are the caller's, heaviest first. */
static void follow_edge(struct builder *builder, const struct call_edge *edge, const struct heavy_node *nodes,
                        size_t count)
{
    double scale = (double)edge->cost / builder->functions[edge->caller].arrived;
    double least = LEAST_SHARE * (double)builder->graph->total;
    double rest = (double)edge->cost;
    for (size_t i = 1; i < count; i++) {
        double weight = builder->nodes.items[nodes[i].node].weight * scale;
        if (weight < least)
            break;
        add_node(builder, (uint32_t)nodes[i].node, edge->callee, weight);
        rest -= weight;
    }
    add_node(builder, (uint32_t)nodes[0].node, edge->callee, rest);
    builder->functions[edge->callee].waiting_edges--;
    queue(builder, edge->callee);
}

static void place(struct builder *builder, uint32_t function)
{
    const struct arc_graph *graph = builder->graph;
    struct placement *placement = &builder->functions[function];
    g_clear_pointer(&placement->candidate, g_sequence_remove);
    placement->is_placed = true;
    if (!placement->first_node)
        add_node(builder, 0, function, 1);

    VEC(struct heavy_node) nodes = {0};
    for (uint32_t node = placement->first_node; node; node = builder->nodes.items[node].next_alike) {
        double share = builder->nodes.items[node].weight / placement->arrived;
        vec_push(&nodes, (struct heavy_node){(uint64_t)((1 - CLAMP(share, 0, 1)) * UINT32_MAX), node});
    }
    vec_sort_by_key(&nodes);

    vec_extend_to(&builder->estimate->self, builder->nodes.count);
    uint64_t rest = graph->self[function];
    double rest_weight = placement->arrived;
    for (size_t i = nodes.count; i-- > 0;) {
        double weight = builder->nodes.items[nodes.items[i].node].weight;
        uint64_t part = i ? (uint64_t)((double)rest * CLAMP(weight / rest_weight, 0, 0.5) + 0.5) : rest;
        rest -= builder->estimate->self.items[nodes.items[i].node] = part;
        rest_weight -= weight;
    }
    for (uint32_t i = graph->first_edge[function]; i < graph->first_edge[function + 1]; i++) {
        const struct call_edge *edge = &graph->edges.items[i];
        if (edge->cost && !builder->functions[edge->callee].is_placed)
            follow_edge(builder, edge, nodes.items, nodes.count);
    }
    vec_clear(&nodes);
}

void estimated_tree_build(struct estimated_tree *estimate, const struct arc_graph *graph)
{
    *estimate = (struct estimated_tree){.tree = path_tree_rooted()};
    g_autofree struct placement *functions = g_new0(struct placement, graph->function_count + 1);
    g_autoptr(GSequence) candidates = g_sequence_new(NULL);
    struct builder builder = {estimate, graph, functions, .candidates = candidates};
    vec_push(&builder.nodes, (struct node_share){0});
    VEC_EACH(edge, &graph->edges) {
        functions[edge->callee].waiting_edges += edge->cost > 0;
        functions[edge->callee].called_for += (double)edge->cost;
    }
    for (uint32_t function = 0; function < graph->function_count; function++) {
        double inclusive = (double)graph->inclusive[function];
        if (inclusive - functions[function].called_for > ROOT_SHARE * inclusive)
            add_node(&builder, 0, function, inclusive - functions[function].called_for);
        if (graph->inclusive[function])
            queue(&builder, function);
    }
    while (builder.ready.count || !g_sequence_is_empty(candidates))
        place(&builder, builder.ready.count ? builder.ready.items[--builder.ready.count]
                                            : GPOINTER_TO_UINT(g_sequence_get(g_sequence_get_begin_iter(candidates))));
    vec_extend_to(&estimate->self, builder.nodes.count);
    vec_clear(&builder.nodes);
    vec_clear(&builder.ready);
}

void estimated_tree_clear(struct estimated_tree *estimate)
{
    path_tree_clear(&estimate->tree);
    vec_clear(&estimate->self);
}
