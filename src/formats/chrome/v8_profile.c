/* V8's sampled profiles: a tree of nodes, and the node and time of each sample. */
#include "formats/chrome/trace.h"
#include "model/exact_counts.h"

#define ON_PATH (NO_ID - 1)

struct tree_node {
    struct v8_node node;
    uint32_t stack; /* NO_ID until it is needed */
};

struct sample {
    int64_t time_ns, node;
};

/* The chunks of one profile, put together. */
struct builder {
    struct chrome_trace *trace;
    struct profile *profile;
    struct module_set *modules;
    struct id_map *process_ids;
    struct sample_batch *batch;
    uint32_t event, thread;
    VEC(struct tree_node) nodes;
    struct id_map node_ids;
    VEC(struct sample) samples;
    VEC(uint32_t) path;
};

void v8_chunk_clear(struct v8_chunk *chunk)
{
    vec_clear(&chunk->nodes);
    vec_clear(&chunk->edges);
    vec_clear(&chunk->samples);
    vec_clear(&chunk->deltas_ns);
}

static int compare_profiles(const struct chrome_trace *trace, const struct v8_chunk *a, const struct v8_chunk *b)
{
    int by_process = COMPARE(trace->threads.items[a->thread].pid, trace->threads.items[b->thread].pid);
    return by_process ? by_process : COMPARE(a->id, b->id);
}

/* The chunk with the start comes first: it alone is written by the thread that was sampled. */
static int compare_chunks(const void *left, const void *right, void *trace)
{
    const struct v8_chunk *a = left;
    const struct v8_chunk *b = right;
    int by_profile = compare_profiles(trace, a, b);
    return by_profile                     ? by_profile
           : a->has_start != b->has_start ? COMPARE(b->has_start, a->has_start)
           : a->time_ns != b->time_ns     ? COMPARE(a->time_ns, b->time_ns)
                                          : COMPARE(a->order, b->order);
}

static int64_t later_by(int64_t time_ns, int64_t delta_ns)
{
    return CLAMP(time_ns + delta_ns, -CHROME_LATEST_NS, CHROME_LATEST_NS);
}

void v8_order_chunks(struct chrome_trace *trace)
{
    vec_sort_with(&trace->chunks, compare_chunks, trace);
    int64_t time_ns = 0;
    VEC_EACH(chunk, &trace->chunks) {
        if (chunk == trace->chunks.items || compare_profiles(trace, chunk - 1, chunk) != 0) {
            time_ns = chunk->start_ns = chunk->has_start ? chunk->start_ns : chunk->time_ns;
            chrome_note_time(trace, time_ns);
        }
        VEC_EACH(delta_ns, &chunk->deltas_ns)
            chrome_note_time(trace, time_ns = later_by(time_ns, *delta_ns));
        if (chunk->end_ns > time_ns)
            chrome_note_time(trace, chunk->end_ns);
    }
}

static struct module *module_of(struct builder *builder, const char *url)
{
    struct module *module = module_for_data(builder->modules, url ? url : "[v8]");
    module->kind = MODULE_GENERATED;
    return module;
}

static uint32_t child_stack(struct builder *builder, uint32_t parent, const struct v8_node *node)
{
    struct profile *profile = builder->profile;
    const char *url = string_pool_text(&profile->strings, node->url);
    uint32_t name = node->name;
    if (name == NO_ID) {
        g_autofree char *text = g_strdup_printf("(anonymous:%" G_GINT64_FORMAT ")", node->line + 1);
        name = string_pool_id(&profile->strings, node->line < 0 ? "(anonymous)" : text);
    } else if (parent == ROOT_AS_RECORDED && strcmp(string_pool_text(&profile->strings, name), "(root)") == 0) {
        return parent;
    }
    g_autofree char *path = url ? g_filename_from_uri(url, NULL, NULL) : NULL;
    uint32_t file = path ? string_pool_id(&profile->strings, path) : node->url;
    uint32_t module = profile_module_id(profile, module_of(builder, path ? path : url));
    module = profile->modules.items[module].first_alike;
    uint32_t frame = exact_frame_id(profile, (struct frame){exact_function_id(profile, module, name, file), 0, file});
    uint32_t bare = exact_stack_id(profile, frame, 0);
    return path_tree_child(&profile->stacks, parent, profile->stacks.nodes.items[bare].label);
}

static uint32_t node_index(const struct builder *builder, int64_t id)
{
    return id_map_get(&builder->node_ids, (uint64_t)id, 0);
}

/* A node that is missing, or is its own ancestor, ends the stack. */
static uint32_t stack_of(struct builder *builder, int64_t id)
{
    struct tree_node *nodes = builder->nodes.items;
    uint32_t index = node_index(builder, id);
    for (; index != NO_ID && nodes[index].stack == NO_ID; index = node_index(builder, nodes[index].node.parent)) {
        nodes[index].stack = ON_PATH;
        vec_push(&builder->path, index);
    }
    uint32_t stack = index == NO_ID || nodes[index].stack == ON_PATH ? ROOT_AS_RECORDED : nodes[index].stack;
    while (builder->path.count) {
        struct tree_node *node = &nodes[builder->path.items[--builder->path.count]];
        stack = node->stack = child_stack(builder, stack, &node->node);
    }
    if (stack != ROOT_AS_RECORDED)
        return stack;
    uint32_t unknown = string_pool_id(&builder->profile->strings, UNKNOWN_FUNCTION_NAME);
    return child_stack(builder, stack, &(struct v8_node){.name = unknown, .url = NO_ID});
}

static void send_batch(struct builder *builder)
{
    profile_finish_batch(builder->profile, builder->batch);
    profile_add_samples(builder->profile, builder->batch);
    builder->batch->count = 0;
}

static void add_sample(struct builder *builder, struct sample sample, int64_t length_ns)
{
    const struct sample_filter *filter = &builder->trace->options->filter;
    struct sample_batch *batch = builder->batch;
    uint64_t time_ns = chrome_elapsed_ns(builder->trace, sample.time_ns);
    builder->trace->run->sample_records++;
    if (!filter_takes_moment(filter, time_ns, NO_CPU))
        return;
    uint32_t stack = stack_of(builder, sample.node);
    uint32_t module_id = stack_leaf(builder->profile, stack)->module;
    const struct module *module = profile_module(builder->profile, module_id);
    if (!filter_takes_module(filter, module->name, module->identity.path))
        return;
    size_t i = batch->count++;
    batch->event[i] = builder->event;
    batch->thread[i] = builder->thread;
    batch->stack[i] = stack;
    batch->module[i] = module_id;
    batch->cpu[i] = NO_CPU;
    batch->time_ns[i] = time_ns;
    batch->period[i] = (uint64_t)length_ns;
    if (batch->count == SAMPLE_BATCH_SIZE)
        send_batch(builder);
}

static void gather(struct builder *builder, const struct v8_chunk *first, const struct v8_chunk *end)
{
    int64_t time_ns = first->start_ns;
    for (const struct v8_chunk *chunk = first; chunk < end; chunk++) {
        VEC_EACH(node, &chunk->nodes)
            if (id_map_intern(&builder->node_ids, (uint64_t)node->id, 0, builder->nodes.count) == builder->nodes.count)
                vec_push(&builder->nodes, (struct tree_node){*node, NO_ID});
        for (size_t i = 0; i < MIN(chunk->samples.count, chunk->deltas_ns.count); i++) {
            time_ns = later_by(time_ns, chunk->deltas_ns.items[i]);
            vec_push(&builder->samples, (struct sample){time_ns, chunk->samples.items[i]});
        }
    }
    for (const struct v8_chunk *chunk = first; chunk < end; chunk++)
        VEC_EACH(edge, &chunk->edges)
            if (node_index(builder, edge->child) != NO_ID)
                builder->nodes.items[node_index(builder, edge->child)].node.parent =
                    chunk->nodes.items[edge->parent].id;
}

static int compare_samples(const void *left, const void *right)
{
    return COMPARE(((const struct sample *)left)->time_ns, ((const struct sample *)right)->time_ns);
}

/* A sample lasts until the next, as in Chrome's own viewer. V8 writes a few of them out of order. */
static void add_samples(struct builder *builder, int64_t end_ns)
{
    vec_sort(&builder->samples, compare_samples);
    const struct sample *samples = builder->samples.items;
    size_t last = builder->samples.count - 1;
    for (size_t i = 0; i < last; i++)
        add_sample(builder, samples[i], samples[i + 1].time_ns - samples[i].time_ns);
    int64_t mean_ns = (samples[last].time_ns - samples[0].time_ns) / (int64_t)MAX(last, 1);
    add_sample(builder, samples[last], end_ns >= samples[last].time_ns ? end_ns - samples[last].time_ns : mean_ns);
}

static bool choose_thread(struct builder *builder, const struct chrome_thread *thread)
{
    struct profile *profile = builder->profile;
    const char *process = g_hash_table_lookup(builder->trace->process_names, GINT_TO_POINTER(thread->pid));
    process = process ? process : "v8";
    const char *name = thread->name ? thread->name : process;
    if (!filter_takes_thread(&builder->trace->options->filter, thread->pid, process, thread->tid, name))
        return false;
    uint32_t id = id_map_intern(builder->process_ids, (uint32_t)thread->pid, 0, profile->processes.count);
    if (id == profile->processes.count)
        vec_push(&profile->processes, (struct profile_process){thread->pid, process});
    builder->thread = profile_thread_id(profile, id, thread->tid, name);
    builder->event = profile_event_id(
        profile, &(struct profile_event){V8_EVENT_NAME, .counts_time = true, .has_stacks = true, .has_time = true});
    return true;
}

static void add_profile(struct builder builder, const struct v8_chunk *first, const struct v8_chunk *end)
{
    gather(&builder, first, end);
    if (builder.samples.count && choose_thread(&builder, &builder.trace->threads.items[first->thread]))
        add_samples(&builder, end[-1].end_ns ? end[-1].end_ns : INT64_MIN);
    send_batch(&builder);
    vec_clear(&builder.nodes);
    id_map_clear(&builder.node_ids);
    vec_clear(&builder.samples);
    vec_clear(&builder.path);
}

void v8_add_profiles(struct chrome_trace *trace)
{
    if (!trace->chunks.count || !filter_takes_event(&trace->options->filter, V8_EVENT_NAME))
        return;
    struct id_map process_ids = {0};
    g_autofree struct sample_batch *batch = g_new0(struct sample_batch, 1);
    struct builder builder = {trace, &trace->run->profile, module_set_new(&trace->options->search), &process_ids,
                              .batch = batch};
    g_ptr_array_add(trace->run->module_sets, builder.modules);
    const struct v8_chunk *end = trace->chunks.items + trace->chunks.count;
    for (const struct v8_chunk *first = trace->chunks.items, *next = first; first < end; first = next) {
        while (next < end && compare_profiles(trace, first, next) == 0)
            next++;
        add_profile(builder, first, next);
    }
    id_map_clear(&process_ids);
}
