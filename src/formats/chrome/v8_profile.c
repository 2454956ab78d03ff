/* V8's sampled profiles: a tree of nodes, and the node and time of each sample. */
#include "formats/chrome/trace.h"
#include "model/given_stacks.h"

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
    struct given_stacks *given;
    struct chrome_thread *sampled;
    uint32_t event, thread; /* of the profile */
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
    struct module *module = module_for_data(builder->given->modules, url ? url : "[v8]");
    module->kind = MODULE_GENERATED;
    return module;
}

static uint32_t child_stack(struct builder *builder, uint32_t parent, const struct v8_node *node)
{
    struct profile *profile = builder->profile;
    const char *url = string_pool_text(&profile->strings, node->url);
    const char *name = string_pool_text(&profile->strings, node->name);
    if (parent == ROOT_AS_RECORDED && g_strcmp0(name, "(root)") == 0)
        return parent;
    g_autofree char *anonymous = name ? NULL : g_strdup_printf("(anonymous:%" G_GINT64_FORMAT ")", node->line + 1);
    g_autofree char *path = url ? g_filename_from_uri(url, NULL, NULL) : NULL;
    const char *file = path ? path : url;
    uint32_t module = profile_module_id(profile, module_of(builder, file));
    module = profile->modules.items[module].first_alike;
    struct frame frame = {given_function_id(profile, module, name ? name : anonymous, file, false), 0,
                          string_pool_id(&profile->strings, file)};
    return path_tree_child(&profile->stacks, parent,
                           given_location_id(profile, (struct location){.module = module}, &frame, 1));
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

static void add_sample(struct builder *builder, struct sample sample, int64_t length_ns)
{
    struct chrome_trace *trace = builder->trace;
    const struct chrome_thread *sampled = builder->sampled;
    /* Two profilers may watch one thread, and its time counts once. */
    if (sample.time_ns >= sampled->profiled_from_ns && sample.time_ns < sampled->profiled_until_ns)
        return;
    trace->run->sample_records++;
    uint64_t elapsed_ns = chrome_elapsed_ns(trace, sample.time_ns);
    if (!filter_takes_moment(&trace->options->filter, elapsed_ns, NO_CPU))
        return;
    uint32_t stack = stack_of(builder, sample.node);
    if (!given_takes_leaf(builder->given, stack_leaf(builder->profile, stack)->module, 1))
        return;
    profile_add_cost(builder->profile,
                     (struct stack_cost){builder->event, builder->thread, stack, {1, (uint64_t)length_ns}});
    struct sample_log *log = &builder->profile->log;
    if (log->is_wanted)
        vec_push(&log->samples, (struct logged_sample){elapsed_ns, (uint64_t)length_ns, builder->event, builder->thread,
                                                       stack, NO_CPU});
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
    end_ns = end_ns >= samples[last].time_ns ? end_ns : later_by(samples[last].time_ns, MIN(mean_ns, CHROME_LATEST_NS));
    add_sample(builder, samples[last], end_ns - samples[last].time_ns);
    if (end_ns > builder->sampled->profiled_until_ns) {
        builder->sampled->profiled_from_ns = samples[0].time_ns;
        builder->sampled->profiled_until_ns = end_ns;
    }
}

static bool choose_thread(struct builder *builder)
{
    const struct chrome_thread *thread = builder->sampled;
    const char *process = g_hash_table_lookup(builder->trace->process_names, GINT_TO_POINTER(thread->pid));
    process = process ? process : "v8";
    builder->event = given_event_id(builder->given, &(struct profile_event){V8_EVENT_NAME, .counts_time = true,
                                                                            .has_stacks = true, .has_time = true});
    builder->thread = given_thread_id(builder->given, (struct profile_process){thread->pid, .name = process},
                                      thread->tid, thread->name ? thread->name : process);
    return builder->event != NO_ID && builder->thread != NO_ID;
}

static void add_profile(struct builder builder, const struct v8_chunk *first, const struct v8_chunk *end)
{
    builder.sampled = &builder.trace->threads.items[first->thread];
    gather(&builder, first, end);
    if (builder.samples.count && choose_thread(&builder))
        add_samples(&builder, end[-1].end_ns ? end[-1].end_ns : INT64_MIN);
    vec_clear(&builder.nodes);
    id_map_clear(&builder.node_ids);
    vec_clear(&builder.samples);
    vec_clear(&builder.path);
}

void v8_add_profiles(struct chrome_trace *trace)
{
    if (!trace->chunks.count)
        return;
    struct given_stacks given;
    given_stacks_open(&given, trace->run, &trace->options->filter, &trace->options->search);
    struct builder builder = {trace, &trace->run->profile, .given = &given};
    const struct v8_chunk *end = trace->chunks.items + trace->chunks.count;
    for (const struct v8_chunk *first = trace->chunks.items, *next = first; first < end; first = next) {
        while (next < end && compare_profiles(trace, first, next) == 0)
            next++;
        add_profile(builder, first, next);
    }
    given_stacks_close(&given);
}
