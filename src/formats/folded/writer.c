#include "formats/folded/writer.h"

#include "base/text.h"
#include "formats/folded/reader.h"
#include "model/arc_graph.h"
#include "model/call_tree.h"

#include <inttypes.h>

/* Where a node of the stacks' tree went, for the last thread that had it. */
struct placed_node {
    uint32_t thread_label;
    uint32_t line; /* 0 if none has */
};

/* A second tree, of labels under threads' names, merges the stacks that would print alike. */
struct folder {
    struct profile *profile;
    struct named_stacks stacks;
    struct string_pool labels;
    uint32_t *function_labels; /* plus one; 0 until needed */
    struct path_tree lines;
    struct placed_node *placed;
    VEC(uint64_t) costs; /* for each node of `lines` */
    VEC(uint32_t) path;
};

static uint32_t label_id(struct folder *folder, const char *name)
{
    g_autoptr(GString) label = g_string_new(NULL);
    text_append_printable(label, name);
    return string_pool_id(&folder->labels, g_strdelimit(label->str, ";", ':'));
}

static uint32_t function_label(struct folder *folder, uint32_t id)
{
    if (!folder->function_labels[id]) {
        const struct function *function = &folder->profile->functions.items[id];
        const char *name = profile_function_name(folder->profile, id);
        /* There is no column for the module here, so it stands in for an unknown function. */
        const char *module = function->has_bounds || function->module == NO_ID
                                 ? NULL
                                 : profile_module(folder->profile, function->module)->name;
        g_autofree char *bracketed = module && module[0] != '[' ? g_strdup_printf("[%s]", module) : NULL;
        folder->function_labels[id] = label_id(folder, bracketed ? bracketed : module ? module : name) + 1;
    }
    return folder->function_labels[id] - 1;
}

static uint32_t line_of(struct folder *folder, uint32_t thread_label, uint32_t node)
{
    const struct path_node *nodes = folder->stacks.tree.nodes.items;
    struct placed_node *placed = folder->placed;
    for (; node && (!placed[node].line || placed[node].thread_label != thread_label); node = nodes[node].parent)
        vec_push(&folder->path, node);
    uint32_t line = placed[node].line;
    if (!node)
        line = thread_label == NO_ID ? 0 : path_tree_child(&folder->lines, 0, thread_label);
    while (folder->path.count) {
        node = folder->path.items[--folder->path.count];
        line = path_tree_child(&folder->lines, line, function_label(folder, nodes[node].label));
        placed[node] = (struct placed_node){thread_label, line};
    }
    return line;
}

static void add_cost(struct folder *folder, uint32_t line, uint64_t cost)
{
    vec_extend_to(&folder->costs, folder->lines.nodes.count);
    folder->costs.items[line] += cost;
}

static void add_estimate(struct folder *folder, uint32_t event, const bool *takes_thread, uint32_t thread_label)
{
    struct estimated_tree estimate;
    estimated_tree_of_threads(&estimate, folder->profile, event, takes_thread);

    g_autofree uint32_t *lines = g_new(uint32_t, estimate.self.count);
    lines[0] = path_tree_child(&folder->lines, 0, thread_label);
    for (size_t i = 1; i < estimate.self.count; i++) {
        const struct path_node *node = &estimate.tree.nodes.items[i];
        lines[i] = path_tree_child(&folder->lines, lines[node->parent], function_label(folder, node->label));
        add_cost(folder, lines[i], estimate.self.items[i]);
    }
    estimated_tree_clear(&estimate);
}

/* One estimate for all the threads of a name. */
static void add_estimates(struct folder *folder, uint32_t event, const uint32_t *thread_labels, size_t count)
{
    g_autofree bool *is_done = g_new0(bool, count);
    g_autofree bool *takes_thread = g_new(bool, count);
    for (size_t first = 0; first < count; first++) {
        if (is_done[first])
            continue;
        for (size_t i = 0; i < count; i++)
            is_done[i] |= takes_thread[i] = thread_labels[i] == thread_labels[first];
        add_estimate(folder, event, takes_thread, thread_labels[first]);
    }
    vec_extend_to(&folder->costs, folder->lines.nodes.count);
}

static void add_costs(struct folder *folder, uint32_t event)
{
    const struct profile *profile = folder->profile;
    g_autofree uint32_t *thread_labels = g_new0(uint32_t, profile->threads.count);
    for (size_t i = 0; i < profile->threads.count; i++)
        thread_labels[i] = label_id(folder, profile->threads.items[i].name);
    if (event < profile->events.count && profile->events.items[event].is_exact) {
        add_estimates(folder, event, thread_labels, profile->threads.count);
        return;
    }
    if (profile->threads.count == 1 && strcmp(profile->threads.items->name, FOLDED_NO_THREAD) == 0)
        thread_labels[0] = NO_ID;
    VEC_EACH(cost, &profile->costs)
        if (cost->event == event)
            add_cost(folder,
                     line_of(folder, thread_labels[cost->thread], folder->stacks.of_node[cost->stack].call_node),
                     cost->cost.total);
}

static int compare_siblings(const void *left, const void *right, void *context)
{
    const struct folder *folder = context;
    const struct path_node *a = &folder->lines.nodes.items[*(const uint32_t *)left];
    const struct path_node *b = &folder->lines.nodes.items[*(const uint32_t *)right];

    return strcmp(string_pool_text(&folder->labels, a->label), string_pool_text(&folder->labels, b->label));
}

/* Orders all nodes but the root by parent and then by label. Most are only children, and need no comparing. */
static void sort_nodes(struct folder *folder, uint32_t *sorted, uint32_t *first_child)
{
    uint32_t count = (uint32_t)folder->lines.nodes.count;
    const struct path_node *nodes = folder->lines.nodes.items;
    g_autofree uint32_t *ends = g_new0(uint32_t, count);
    for (uint32_t node = 1; node < count; node++)
        ends[nodes[node].parent]++;
    for (uint32_t node = 0, position = 0; node < count; node++) {
        uint32_t children = ends[node];
        first_child[node] = children ? position + 1 : 0;
        ends[node] = position;
        position += children;
    }
    for (uint32_t node = 1; node < count; node++)
        sorted[ends[nodes[node].parent]++] = node;
    for (uint32_t node = 0; node < count; node++)
        if (first_child[node] && ends[node] > first_child[node])
            qsort_r(sorted + first_child[node] - 1, ends[node] - first_child[node] + 1, sizeof *sorted,
                    compare_siblings, folder);
}

struct visit {
    uint32_t position; /* in the sorted nodes */
    size_t prefix_length;
};

static void write_lines(struct folder *folder, FILE *out)
{
    size_t count = folder->lines.nodes.count;
    const struct path_node *nodes = folder->lines.nodes.items;
    if (count < 2)
        return;
    g_autofree uint32_t *sorted = g_new0(uint32_t, count - 1);
    g_autofree uint32_t *first_child = g_new0(uint32_t, count); /* position plus one */
    sort_nodes(folder, sorted, first_child);

    g_autoptr(GString) line = g_string_new(NULL);
    VEC(struct visit) pending = {0};
    vec_push(&pending, (struct visit){0, 0});
    while (pending.count) {
        struct visit visit = pending.items[--pending.count];
        uint32_t node = sorted[visit.position];
        if (visit.position + 2 < count && nodes[sorted[visit.position + 1]].parent == nodes[node].parent)
            vec_push(&pending, (struct visit){visit.position + 1, visit.prefix_length});
        g_string_append(g_string_truncate(line, visit.prefix_length),
                        string_pool_text(&folder->labels, nodes[node].label));
        if (folder->costs.items[node]) {
            fwrite_unlocked(line->str, 1, line->len, out);
            fprintf(out, " %" PRIu64 "\n", folder->costs.items[node]);
        }
        if (first_child[node])
            vec_push(&pending, (struct visit){first_child[node] - 1, g_string_append_c(line, ';')->len});
    }
    vec_clear(&pending);
}

void folded_write(struct profile *profile, uint32_t event, FILE *out)
{
    struct folder folder = {.profile = profile, .lines = path_tree_rooted()};
    named_stacks_build(&folder.stacks, profile);
    folder.function_labels = g_new0(uint32_t, profile->functions.count);
    folder.placed = g_new0(struct placed_node, folder.stacks.tree.nodes.count);
    add_costs(&folder, event);
    write_lines(&folder, out);

    named_stacks_clear(&folder.stacks);
    string_pool_clear(&folder.labels);
    g_free(folder.function_labels);
    path_tree_clear(&folder.lines);
    g_free(folder.placed);
    vec_clear(&folder.costs);
    vec_clear(&folder.path);
}
