#include "model/call_tree.h"

const char *stack_end_text(uint32_t end)
{
    static const char *const texts[ROOT_COUNT] = {
        [STACK_COMPLETE] = "complete",
        [STACK_CUT_COPY_TOO_SMALL] = "stack deeper than the copy",
        [STACK_CUT_NO_UNWIND_INFO] = "no unwind information",
        [STACK_CUT_NO_BINARY] = "binary not found",
        [STACK_CUT_GENERATED_CODE] = "generated code",
        [STACK_CUT_BAD_FRAME] = "invalid frame",
        [STACK_CUT_NO_FRAME_POINTER] = "no frame pointer",
        [STACK_CUT_UNREADABLE] = "stack not readable",
        [STACK_CUT_ARCHITECTURE] = "unsupported architecture",
        [STACK_CUT_TOO_DEEP] = "too many frames",
        [STACK_CUT_OTHER_STACK] = "callers on another stack",
        [END_UNKNOWN] = "unknown",
        [END_NO_STACK] = "not recorded",
    };
    return texts[end];
}

bool function_is_startup(const struct function *function)
{
    static const char *const names[] = {"_start",
                                        "__libc_start_main",
                                        "__libc_start_main@@GLIBC_2.34",
                                        "(below main)",
                                        "__libc_start_main_impl",
                                        "__libc_start_call_main",
                                        "libc_start_main_stage2",
                                        "start_thread",
                                        "thread_start",
                                        "clone",
                                        "__clone",
                                        "clone3",
                                        "__clone3",
                                        "_dl_start_user",
                                        "_start_main",
                                        "__libc_init",
                                        "__start_thread",
                                        "_ZL15__pthread_startPv",
                                        "runtime.goexit",
                                        "runtime.goexit.abi0",
                                        "runtime.main",
                                        "runtime.mstart",
                                        "runtime.mstart.abi0",
                                        "ret_from_fork",
                                        "ret_from_fork_asm",
                                        "kthread",
                                        "cpu_startup_entry",
                                        NULL};
    return !function->is_inlined && g_strv_contains(names, function->linkage_name);
}

enum {
    LOOK_AHEAD = 16 /* nodes, whose locations are seldom in the cache */
};

enum entry_state {
    NOT_ASKED,
    IS_ENTRY,
    IS_NO_ENTRY,
};

struct builder {
    struct named_stacks *stacks;
    struct profile *profile;
    uint8_t *entry_states; /* for each function that locations refer to */
    VEC(uint32_t) path;
    uint32_t *bare_nodes; /* for samples without a stack, by their first frame, which many share; 0 if not made yet */
};

/* Whatever lies beyond such a function is the runtime's, so a stack that has one tells the whole story. */
static bool is_entry(struct builder *builder, uint32_t function_id)
{
    if (builder->entry_states[function_id] == NOT_ASKED) {
        const struct function *function = &builder->profile->functions.items[function_id];
        bool is_start = strcmp(function->linkage_name, "main") == 0 || function_is_startup(function);
        builder->entry_states[function_id] = is_start ? IS_ENTRY : IS_NO_ENTRY;
    }
    return builder->entry_states[function_id] == IS_ENTRY;
}

static uint32_t cut_node(struct builder *builder, uint32_t end)
{
    struct profile *profile = builder->profile;
    uint32_t *function = &builder->stacks->cut_function[end];
    if (*function == NO_ID) {
        g_autofree char *name = g_strdup_printf("[cut: %s]", stack_end_text(end));
        *function = (uint32_t)profile->functions.count;
        vec_push(&profile->functions,
                 (struct function){.linkage_name = string_pool_intern(&profile->strings, name), .module = NO_ID});
    }
    return path_tree_child(&builder->stacks->tree, 0, *function);
}

static uint32_t without_cut_marker(struct builder *builder, uint32_t node)
{
    struct path_tree *tree = &builder->stacks->tree;
    builder->path.count = 0;
    for (; node; node = tree->nodes.items[node].parent)
        if (builder->profile->functions.items[tree->nodes.items[node].label].module != NO_ID)
            vec_push(&builder->path, tree->nodes.items[node].label);
    while (builder->path.count)
        node = path_tree_child(tree, node, builder->path.items[--builder->path.count]);
    return node;
}

/* Another tool's chain is left as it is, and judged by its outermost function. */
static uint8_t judge_chain(const struct profile *profile, const struct function *outermost)
{
    const struct module *module = profile_module(profile, outermost->module);
    return outermost->is_named || module->kind == MODULE_UNKNOWN ? STACK_CUT_NO_FRAME_POINTER : END_UNKNOWN;
}

static struct named_stack name_node(struct builder *builder, const struct path_node *node)
{
    const struct profile *profile = builder->profile;
    const struct location *location = &profile->locations.items[node->label];
    const struct frame *frames = location_frames(profile, location);
    struct named_stack stack = builder->stacks->of_node[node->parent];
    uint32_t *bare_node = node->parent == ROOT_NO_STACK ? &builder->bare_nodes[location->first_frame] : &(uint32_t){0};
    if (*bare_node)
        return (struct named_stack){*bare_node, stack.end};
    uint32_t function = frames[location->frame_count - 1].function;

    if (stack.end != STACK_COMPLETE && stack.end != END_NO_STACK && is_entry(builder, function))
        stack = (struct named_stack){without_cut_marker(builder, stack.call_node), STACK_COMPLETE};
    else if (node->parent == ROOT_AS_RECORDED)
        stack.end = location->is_given ? END_UNKNOWN : judge_chain(profile, &profile->functions.items[function]);
    else if (node->parent < STACK_END_COUNT && node->parent != STACK_COMPLETE)
        stack.call_node = cut_node(builder, node->parent);

    for (uint32_t i = location->frame_count; i-- > 0;)
        stack.call_node = path_tree_child(&builder->stacks->tree, stack.call_node, frames[i].function);
    *bare_node = stack.call_node;
    return stack;
}

static inline __attribute__((always_inline)) void prefetch_nodes(const struct builder *builder,
                                                                 const struct path_node *node)
{
    const struct location *locations = builder->profile->locations.items;
    __builtin_prefetch(&locations[node[LOOK_AHEAD].label].first_frame);
    __builtin_prefetch(&builder->stacks->of_node[node[LOOK_AHEAD].parent]);
    __builtin_prefetch(location_frames(builder->profile, &locations[node[LOOK_AHEAD / 2].label]));
}

/* Nodes come in the order of their first samples. Put in the order of a walk, they keep every later walk of a large
 * tree within the cache. Siblings stay in order. */
static void renumber_in_walk_order(struct named_stacks *stacks, size_t stack_count)
{
    const struct path_node *nodes = stacks->tree.nodes.items;
    size_t count = stacks->tree.nodes.count;
    id_map_clear(&stacks->tree.later_children);
    g_autofree uint32_t *ids = g_new0(uint32_t, count);
    g_autofree uint32_t *below = g_new0(uint32_t, count);
    /* First each node's distance from the end of its parent's descendants, which its later siblings make up. */
    for (size_t node = count - 1; node > 0; node--)
        ids[node] = below[nodes[node].parent] += below[node] + 1;
    struct path_tree tree = {0};
    vec_extend_to(&tree.nodes, count);
    tree.nodes.items[0] = (struct path_node){NO_ID, NO_ID, 0};
    for (size_t node = 1; node < count; node++) {
        uint32_t parent = nodes[node].parent;
        ids[node] = ids[parent] + below[parent] + 1 - ids[node];
        tree.nodes.items[ids[node]] = (struct path_node){ids[parent], nodes[node].label, 0};
    }
    for (size_t i = 0; i < stack_count; i++)
        stacks->of_node[i].call_node = ids[stacks->of_node[i].call_node];
    path_tree_clear(&stacks->tree);
    stacks->tree = tree;
}

void named_stacks_build(struct named_stacks *stacks, struct profile *profile)
{
    *stacks = (struct named_stacks){.of_node = g_new(struct named_stack, profile->stacks.nodes.count)};
    memset(stacks->cut_function, 0xff, sizeof stacks->cut_function);
    stacks->tree = path_tree_rooted();
    struct builder builder = {stacks, profile, g_new0(uint8_t, profile->functions.count),
                              .bare_nodes = g_new0(uint32_t, profile->frames.count)};
    for (size_t i = 0; i < profile->stacks.nodes.count; i++) {
        if (i >= ROOT_COUNT && i + LOOK_AHEAD < profile->stacks.nodes.count)
            prefetch_nodes(&builder, &profile->stacks.nodes.items[i]);
        stacks->of_node[i] =
            i < ROOT_COUNT ? (struct named_stack){0, (uint8_t)i} : name_node(&builder, &profile->stacks.nodes.items[i]);
    }
    renumber_in_walk_order(stacks, profile->stacks.nodes.count);
    g_free(builder.entry_states);
    g_free(builder.bare_nodes);
    vec_clear(&builder.path);
}

void named_stacks_clear(struct named_stacks *stacks)
{
    path_tree_clear(&stacks->tree);
    g_free(stacks->of_node);
}
