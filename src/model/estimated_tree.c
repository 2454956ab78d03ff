/* Functions are placed callers first. By a function's turn it has all its nodes, so its self cost can be split among
 * them to the last unit. An edge that leads back to a function which is placed already is left out. */
#include "base/whole.h"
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
    VEC(uint32_t) heavy; /* nodes of the function that is being placed */
    double least_weight;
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

static int compare_weights(const void *left, const void *right, void *nodes)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    const struct node_share *shares = nodes;
    return shares[a].weight != shares[b].weight ? COMPARE(shares[b].weight, shares[a].weight) : COMPARE(a, b);
}

/* The function's heaviest node, then the others that an edge may be spelt out under, by weight. */
static void find_heavy_nodes(struct builder *builder, uint32_t first_node)
{
    const struct node_share *nodes = builder->nodes.items;
    uint32_t heaviest = first_node;
    builder->heavy.count = 0;
    for (uint32_t node = first_node; node; node = nodes[node].next_alike) {
        heaviest = nodes[node].weight >= nodes[heaviest].weight ? node : heaviest;
        if (nodes[node].weight >= builder->least_weight)
            vec_push(&builder->heavy, node);
    }
    if (!builder->heavy.count)
        vec_push(&builder->heavy, heaviest);
    qsort_r(builder->heavy.items, builder->heavy.count, sizeof(uint32_t), compare_weights, builder->nodes.items);
}

/* Running sums are rounded, not the parts, so that many small parts do not all become 0. */
static void split_self(struct builder *builder, uint32_t function)
{
    const struct placement *placement = &builder->functions[function];
    uint64_t self = builder->graph->self[function];
    uint64_t given = 0;
    double weight = 0;
    vec_extend_to(&builder->estimate->self, builder->nodes.count);
    for (uint32_t node = placement->first_node; node; node = builder->nodes.items[node].next_alike) {
        weight += builder->nodes.items[node].weight;
        double due = (double)self * weight / placement->arrived + 0.5;
        uint64_t sum = due < (double)self && builder->nodes.items[node].next_alike ? whole_part(due) : self;
        given += builder->estimate->self.items[node] = sum - MIN(given, sum);
    }
}

static void follow_edge(struct builder *builder, const struct call_edge *edge)
{
    double scale = (double)edge->cost / builder->functions[edge->caller].arrived;
    double rest = (double)edge->cost;
    for (size_t i = 1; i < builder->heavy.count; i++) {
        double weight = builder->nodes.items[builder->heavy.items[i]].weight * scale;
        if (weight < builder->least_weight)
            break;
        add_node(builder, builder->heavy.items[i], edge->callee, weight);
        rest -= weight;
    }
    add_node(builder, builder->heavy.items[0], edge->callee, rest);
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
    split_self(builder, function);
    find_heavy_nodes(builder, placement->first_node);
    for (uint32_t i = graph->first_edge[function]; i < graph->first_edge[function + 1]; i++) {
        const struct call_edge *edge = &graph->edges.items[i];
        if (edge->cost && !builder->functions[edge->callee].is_placed)
            follow_edge(builder, edge);
    }
}

void estimated_tree_build(struct estimated_tree *estimate, const struct arc_graph *graph)
{
    *estimate = (struct estimated_tree){.tree = path_tree_rooted()};
    g_autofree struct placement *functions = g_new0(struct placement, graph->function_count + 1);
    g_autoptr(GSequence) candidates = g_sequence_new(NULL);
    struct builder builder = {estimate, graph, functions, .least_weight = LEAST_SHARE * (double)graph->total,
                              .candidates = candidates};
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
    vec_clear(&builder.heavy);
}

void estimated_tree_clear(struct estimated_tree *estimate)
{
    path_tree_clear(&estimate->tree);
    vec_clear(&estimate->self);
}

void estimated_tree_of_threads(struct estimated_tree *estimate, const struct profile *profile, uint32_t event,
                               const bool *takes_thread)
{
    uint64_t *self = g_new0(uint64_t, profile->functions.count);
    VEC_EACH(cost, &profile->costs)
        if (cost->event == event && takes_thread[cost->thread])
            self[location_frames(profile, stack_leaf(profile, cost->stack))->function] += cost->cost.total;
    struct arc_graph graph;
    arc_graph_build(&graph, profile, takes_thread);
    arc_graph_weigh(&graph, profile, event, self);
    estimated_tree_build(estimate, &graph);
    arc_graph_clear(&graph);
}
