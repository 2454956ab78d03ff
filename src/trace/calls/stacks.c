#include "trace/calls/stacks.h"

#include "base/path_tree.h"
#include "symbols/store.h"

struct stack_writer {
    struct probed_binaries *binaries;
    struct zone_writer *writer;
    struct path_tree frames; /* the file's: a root for each enum stack_end, and then labelled with sites */
    uint32_t *frame_of_node; /* 0 until it is known */
    uint32_t *module_names;  /* by binary */
    struct id_map thread_ids;
};

static const struct site *site_with_id(const struct stack_writer *out, uint32_t id)
{
    return id && id <= out->binaries->sites.count ? &out->binaries->sites.items[id - 1] : NULL;
}

static uint32_t module_name(struct stack_writer *out, uint32_t number)
{
    const struct probed_binary *binary = &out->binaries->all.items[number - 1];
    const struct build_id *id = elf_image_build_id(binary->image);
    if (out->module_names[number])
        return out->module_names[number];
    if (id->size)
        store_keep(elf_image_bytes(binary->image), id, NULL); /* without a copy, names last until a rebuild */
    struct build_id_text text = build_id_text(id);
    return out->module_names[number] = zone_write_name(
               out->writer, &(struct zone_name){.kind = ZONE_NAME_MODULE, .text = binary->path, .file = text.hex});
}

/* Of the instruction, or of the last byte of the call. */
static uint64_t address_within(const struct site *site)
{
    return (site->address & ~ADDRESS_IS_EXACT) - site->follows_call;
}

static uint32_t add_frame(struct stack_writer *out, uint32_t caller, uint32_t site_id)
{
    const struct site *site = site_with_id(out, site_id);
    const struct elf_image *image = site ? out->binaries->all.items[site->binary - 1].image : NULL;
    const uint8_t *code = image ? elf_image_bytes_at(image, address_within(site), &(size_t){0}) : NULL;
    if (!code)
        return caller;
    size_t known = out->frames.nodes.count;
    uint32_t frame = path_tree_child(&out->frames, caller, site_id);
    if (frame == known)
        zone_write_call_frame(
            out->writer,
            (struct zone_call_frame){caller, module_name(out, site->binary),
                                     (uint64_t)(code - (const uint8_t *)g_bytes_get_data(elf_image_bytes(image), NULL)),
                                     site->follows_call});
    return frame;
}

static bool is_in_function(struct stack_writer *out, const struct site *site, const struct site *entry)
{
    struct function_extent extent;
    return site && entry && site->binary == entry->binary && site != entry &&
           function_bounds_around(probed_binary_bounds(&out->binaries->all.items[site->binary - 1]),
                                  address_within(site), &extent) &&
           extent.start == address_within(entry);
}

/* The enclosing call's stack ends at its function's entry. A frame that is further on in that function takes its place;
 * a function that it has jumped to goes below it. */
static uint32_t frame_above(struct stack_writer *out, const struct call_node *last, uint32_t id)
{
    if (!(last->key & KEY_IS_LINK))
        return last->step.kind < STACK_END_COUNT ? last->step.kind : STACK_CUT_TOO_DEEP;
    uint32_t enclosing = (uint32_t)last->key;
    uint32_t frame = enclosing < id ? out->frame_of_node[enclosing] : 0;
    if (frame < ZONE_FIRST_FRAME || last->parent >= id)
        return STACK_CUT_BAD_FRAME;
    const struct path_node *entry = &out->frames.nodes.items[frame];
    const struct site *outermost = site_with_id(out, out->binaries->memory->nodes[last->parent].site);
    return is_in_function(out, outermost, site_with_id(out, entry->label)) ? entry->parent : frame;
}

static uint32_t thread_id(struct stack_writer *out, uint32_t number)
{
    struct calling_thread thread = out->binaries->memory->threads[number % MAX_CALLING_THREADS];
    thread.name[TASK_NAME_BYTES - 1] = thread.process[TASK_NAME_BYTES - 1] = '\0';
    uint32_t known = id_map_get(&out->thread_ids, id_pair(thread.pid, thread.tid), g_str_hash(thread.name));
    if (known != NO_ID)
        return known;
    uint32_t id = (uint32_t)out->thread_ids.count;
    zone_write_calling_thread(out->writer,
                              &(struct zone_thread_facts){thread.pid, thread.tid, 0, thread.name, thread.process});
    id_map_set(&out->thread_ids, id_pair(thread.pid, thread.tid), g_str_hash(thread.name), id);
    return id;
}

static void write_stack(struct stack_writer *out, uint32_t last, double ns_per_tick)
{
    const struct call_node *nodes = out->binaries->memory->nodes;
    struct call_node node = nodes[last];
    uint32_t frame = frame_above(out, &node, last);
    uint32_t id = last;
    for (uint32_t parent; (parent = nodes[id].parent) && parent < id; id = parent)
        frame = add_frame(out, frame, nodes[id].site);
    out->frame_of_node[last] = frame;
    if (frame >= ZONE_FIRST_FRAME)
        zone_write_calls(out->writer, (struct zone_calls){thread_id(out, nodes[id].site), frame, node.calls,
                                                          (uint64_t)((double)node.own_ticks * ns_per_tick + 0.5)});
}

void call_stacks_write(struct probed_binaries *binaries, double ns_per_tick, struct zone_writer *writer)
{
    uint32_t count = MIN(binaries->memory->node_count + UINT64_C(1), MAX_CALL_NODES);
    struct stack_writer out = {.binaries = binaries,
                               .writer = writer,
                               .frame_of_node = g_new0(uint32_t, count),
                               .module_names = g_new0(uint32_t, binaries->all.count + 1)};
    for (unsigned end = 0; end < ZONE_FIRST_FRAME; end++)
        path_tree_add(&out.frames, NO_ID, NO_ID);
    /* A node is younger than its parent, and than the node that it links to. */
    for (uint32_t id = 1; id < count; id++)
        if (binaries->memory->nodes[id].calls)
            write_stack(&out, id, ns_per_tick);
    store_trim();
    path_tree_clear(&out.frames);
    id_map_clear(&out.thread_ids);
    g_free(out.frame_of_node);
    g_free(out.module_names);
}
