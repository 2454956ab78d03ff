#include "formats/speedscope/writer.h"

#include "base/json_text.h"
#include "base/radix_sort.h"
#include "formats/script/put.h"
#include "model/call_tree.h"
#include "model/slice_edges.h"
#include "model/whole_stacks.h"

enum {
    WRITE_BYTES = 1 << 17
};

struct shared_frame {
    const char *name, *file;
};

/* Nearly all of a file is numbers, which are written directly. */
struct writer {
    struct run *run;
    FILE *out;
    byte_buffer text;
    struct named_stacks stacks;
    VEC(uint32_t) function_frames, zone_frames; /* plus one; 0 until needed */
    VEC(struct shared_frame) frames;
    VEC(uint32_t) path;
    size_t profile_count;
};

/* A stretch of one event and thread on one stack. */
struct weighed_node {
    uint64_t key; /* the event and the thread */
    uint64_t weight;
    uint32_t node;
};

typedef VEC(struct weighed_node) weighed_nodes;

static void put_string(struct writer *writer, const char *before, const char *string)
{
    g_autoptr(GString) text = g_string_new(before);
    json_append_string(text, string);
    buffer_put(&writer->text, text->str, text->len);
}

static void put_decimal(struct writer *writer, const char *before, uint64_t number)
{
    put_text(&writer->text, before);
    put_number(&writer->text, number, 10, 0, ' ');
}

static void drain(struct writer *writer, size_t least)
{
    if (writer->text.count >= least) {
        fwrite(writer->text.items, 1, writer->text.count, writer->out);
        writer->text.count = 0;
    }
}

static void begin_profile(struct writer *writer, const char *type, const char *name, const char *unit, uint64_t start,
                          uint64_t end)
{
    put_string(writer, writer->profile_count++ ? ",\n{\"type\":" : "\n{\"type\":", type);
    put_string(writer, ",\"name\":", name);
    put_string(writer, ",\"unit\":", unit);
    put_decimal(writer, ",\"startValue\":", start);
    put_decimal(writer, ",\"endValue\":", end);
}

static uint32_t function_frame(struct writer *writer, uint32_t id)
{
    struct profile *profile = &writer->run->profile;
    if (!writer->function_frames.items[id]) {
        const struct function *function = &profile->functions.items[id];
        const struct module *module = function->module == NO_ID ? NULL : profile_module(profile, function->module);
        const char *file =
            function->file || !module || module->kind == MODULE_UNKNOWN ? function->file : module->identity.path;
        vec_push(&writer->frames, (struct shared_frame){profile_function_name(profile, id), file});
        writer->function_frames.items[id] = (uint32_t)writer->frames.count;
    }
    return writer->function_frames.items[id] - 1;
}

static void put_stack(struct writer *writer, uint32_t node)
{
    for (const struct path_node *nodes = writer->stacks.tree.nodes.items; node; node = nodes[node].parent)
        vec_push(&writer->path, function_frame(writer, nodes[node].label));
    for (const char *before = "["; writer->path.count; before = ",")
        put_decimal(writer, before, writer->path.items[--writer->path.count]);
    put_text(&writer->text, "]");
    drain(writer, WRITE_BYTES);
}

static void put_sampled_profile(struct writer *writer, const struct weighed_node *first, const struct weighed_node *end)
{
    const struct profile *profile = &writer->run->profile;
    const struct profile_event *event = &profile->events.items[first->key >> 32];
    const struct profile_thread *thread = &profile->threads.items[(uint32_t)first->key];
    const struct profile_process *process = &profile->processes.items[thread->process];
    g_autoptr(GString) name = g_string_new(NULL);
    if (process->has_rank)
        g_string_printf(name, "rank %u, ", process->rank);
    g_string_append(name, thread->name);
    if (thread->tid)
        g_string_append_printf(name, " %d", thread->tid);
    g_string_append_printf(name, ": %s", event->name);
    const char *unit = event->counts_time ? "nanoseconds" : g_strcmp0(event->unit, "bytes") == 0 ? "bytes" : "none";
    begin_profile(writer, "sampled", name->str, unit, 0, event->thread_costs.items[(uint32_t)first->key].total);
    for (const struct weighed_node *item = first; item < end; item++) {
        if (item == first || item[-1].node != item->node) {
            put_text(&writer->text, item == first ? ",\"samples\":[" : ",");
            put_stack(writer, item->node);
        }
    }
    const char *before = "],\"weights\":[";
    uint64_t weight = 0;
    for (const struct weighed_node *item = first; item < end; item++) {
        weight += item->weight;
        if (item + 1 == end || item[1].node != item->node) {
            put_decimal(writer, before, weight);
            before = ",";
            weight = 0;
        }
    }
    put_text(&writer->text, "]}");
}

/* An event's samples, if the log has them all, and else its totals. */
static weighed_nodes gather_nodes(struct writer *writer, const stack_costs *costs)
{
    const struct profile *profile = &writer->run->profile;
    g_autofree uint64_t *logged = g_new0(uint64_t, profile->events.count);
    for (uint32_t event = 0; event < profile->events.count; event++)
        logged[event] = sample_log_count(&profile->log, event);
    weighed_nodes nodes = {0};
    VEC_EACH(sample, &profile->log.samples)
        if (logged[sample->event] == profile->events.items[sample->event].cost.samples)
            vec_push(&nodes, (struct weighed_node){id_pair(sample->event, sample->thread), sample->cost,
                                                   writer->stacks.of_node[sample->stack].call_node});
    VEC_EACH(cost, costs)
        if (logged[cost->event] != profile->events.items[cost->event].cost.samples)
            vec_push(&nodes, (struct weighed_node){id_pair(cost->event, cost->thread), cost->cost.total,
                                                   writer->stacks.of_node[cost->stack].call_node});
    vec_sort_by_key(&nodes);
    return nodes;
}

/* Returns the position of the first event's costliest thread. */
static size_t put_sampled_profiles(struct writer *writer)
{
    struct profile *profile = &writer->run->profile;
    stack_costs costs = whole_stacks_build(profile);
    named_stacks_build(&writer->stacks, profile);
    vec_extend_to(&writer->function_frames, profile->functions.count);
    weighed_nodes nodes = gather_nodes(writer, &costs);
    vec_clear(&costs);
    size_t costliest = 0;
    uint64_t most = 0;
    for (size_t first = 0, end = 0; first < nodes.count; first = end) {
        uint64_t total = 0;
        for (; end < nodes.count && nodes.items[end].key == nodes.items[first].key; end++)
            total += nodes.items[end].weight;
        if (total > most && nodes.items[first].key >> 32 == nodes.items->key >> 32) {
            most = total;
            costliest = writer->profile_count;
        }
        put_sampled_profile(writer, nodes.items + first, nodes.items + end);
    }
    vec_clear(&nodes);
    return costliest;
}

static uint32_t zone_frame(struct writer *writer, uint32_t name)
{
    vec_extend_to(&writer->zone_frames, (size_t)name + 1);
    if (!writer->zone_frames.items[name]) {
        vec_push(&writer->frames, (struct shared_frame){zones_text(&writer->run->timeline.zones, name), NULL});
        writer->zone_frames.items[name] = (uint32_t)writer->frames.count;
    }
    return writer->zone_frames.items[name] - 1;
}

static void put_zones(struct writer *writer, struct track *track)
{
    const char *kind = track->kind == TRACK_ZONES       ? "zones"
                       : track->kind == TRACK_GPU_ZONES ? "GPU zones"
                                                        : "async zones";
    g_autofree char *name =
        g_strdup_printf("%s %d: %s", track->name ? track->name : "", track->tid >= 0 ? track->tid : track->pid, kind);
    edge_layers layers = edge_layers_of(track);
    VEC_EACH(edges, &layers) {
        if (!edges->count)
            continue;
        begin_profile(writer, "evented", g_strchug(name), "nanoseconds", edges->items->time_ns,
                      edges->items[edges->count - 1].time_ns);
        VEC_EACH(edge, edges) {
            put_text(&writer->text, edge == edges->items ? ",\"events\":[" : ",");
            put_decimal(writer, edge->is_begin ? "{\"type\":\"O\",\"frame\":" : "{\"type\":\"C\",\"frame\":",
                        zone_frame(writer, edge->label));
            put_decimal(writer, ",\"at\":", edge->time_ns);
            put_text(&writer->text, "}");
            drain(writer, WRITE_BYTES);
        }
        put_text(&writer->text, "]}");
    }
    edge_layers_clear(&layers);
}

void speedscope_write(struct run *run, FILE *out)
{
    struct writer writer = {run, .out = out};
    put_string(&writer, "{\"$schema\":", "https://www.speedscope.app/file-format-schema.json");
    put_string(&writer, ",\"exporter\":", "hotlens@" HOTLENS_VERSION);
    put_string(&writer, ",\"name\":", run->facts.command ? run->facts.command : run->facts.file);
    put_text(&writer.text, ",\"profiles\":[");
    size_t shown_first = put_sampled_profiles(&writer);
    VEC_EACH(track, &run->timeline.tracks.list)
        if (track_has_zones(track))
            put_zones(&writer, track);
    put_decimal(&writer, "],\n\"activeProfileIndex\":", shown_first);
    put_text(&writer.text, ",\"shared\":{\"frames\":[");
    VEC_EACH(frame, &writer.frames) {
        put_string(&writer, frame == writer.frames.items ? "\n{\"name\":" : ",\n{\"name\":", frame->name);
        if (frame->file)
            put_string(&writer, ",\"file\":", frame->file);
        put_text(&writer.text, "}");
        drain(&writer, WRITE_BYTES);
    }
    put_text(&writer.text, "]}}\n");
    drain(&writer, 1);

    vec_clear(&writer.text);
    named_stacks_clear(&writer.stacks);
    vec_clear(&writer.function_frames);
    vec_clear(&writer.zone_frames);
    vec_clear(&writer.frames);
    vec_clear(&writer.path);
}
