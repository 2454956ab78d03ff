/* Samples as Perfetto's own profiler writes them: a sequence for each event, with its stacks interned. */
#include "formats/perfetto/packets.h"
#include "model/call_tree.h"

enum {
    DEFAULTS_SAMPLE = 12,
    DEFAULTS_TIMEBASE = 1,
    TIMEBASE_PERIOD = 1,
    TIMEBASE_NAME = 10,

    SAMPLE_CPU = 1,
    SAMPLE_PID = 2,
    SAMPLE_TID = 3,
    SAMPLE_STACK = 4,
    SAMPLE_MODE = 5,
    SAMPLE_COUNT = 6, /* the event's total so far on that CPU */
    MODE_KERNEL = 1,
    MODE_USER = 2,

    INTERNED_NAME = 5,
    INTERNED_FRAME = 6,
    INTERNED_STACK = 7,
    INTERNED_BUILD_ID = 16,
    INTERNED_PATH = 17,
    INTERNED_MAPPING = 19,
    ENTRY_ID = 1,
    ENTRY_TEXT = 2,
    MAPPING_BUILD_ID = 2,
    MAPPING_END = 5,
    MAPPING_PATH = 7,
    FRAME_NAME = 2,
    FRAME_MAPPING = 3,
    FRAME_ADDRESS = 4,
    STACK_FRAME = 2, /* the root first, and not packed */
};

struct sample_writer {
    struct packet_writer *packets;
    struct profile *profile;
    struct named_stacks stacks;
    uint32_t sequence;
    struct id_map written; /* by id and field, in this sequence */
    byte_buffer interned;
    VEC(uint32_t) path;
    VEC(uint64_t) cpu_totals;
};

static bool is_new(struct sample_writer *writer, uint32_t field, uint32_t id)
{
    size_t known = writer->written.count;
    return id_map_intern(&writer->written, id, field, known) == known;
}

static void intern_bytes(struct sample_writer *writer, uint32_t field, uint32_t id, const void *bytes, size_t size)
{
    size_t entry = proto_begin(&writer->interned, field);
    proto_put_number(&writer->interned, ENTRY_ID, id);
    proto_put_bytes(&writer->interned, ENTRY_TEXT, bytes, size);
    proto_end(&writer->interned, entry);
}

/* The marker of a cut stack has no module, but the viewer wants a mapping for every frame. */
static uint32_t mapping_id(struct sample_writer *writer, uint32_t module)
{
    uint32_t id = module == NO_ID ? 1 : module + 2;
    if (!is_new(writer, INTERNED_MAPPING, id))
        return id;
    struct binary_identity identity =
        module == NO_ID ? (struct binary_identity){.path = "[cut]"} : profile_module(writer->profile, module)->identity;
    const char *path = identity.path + (identity.path[0] == '/'); /* the viewer puts one before each part */
    intern_bytes(writer, INTERNED_PATH, id, path, strlen(path));
    intern_bytes(writer, INTERNED_BUILD_ID, id, identity.build_id.bytes, identity.build_id.size);
    byte_buffer *out = &writer->interned;
    size_t mapping = proto_begin(out, INTERNED_MAPPING);
    proto_put_number(out, ENTRY_ID, id);
    proto_put_number(out, MAPPING_BUILD_ID, id);
    proto_put_number(out, MAPPING_END, INT64_MAX);
    proto_put_number(out, MAPPING_PATH, id);
    proto_end(out, mapping);
    return id;
}

static uint32_t frame_id(struct sample_writer *writer, uint32_t function)
{
    uint32_t id = function + 1;
    if (!is_new(writer, INTERNED_FRAME, id))
        return id;
    const char *name = profile_function_name(writer->profile, function);
    intern_bytes(writer, INTERNED_NAME, id, name, strlen(name));
    uint32_t mapping = mapping_id(writer, writer->profile->functions.items[function].module);
    byte_buffer *out = &writer->interned;
    size_t frame = proto_begin(out, INTERNED_FRAME);
    proto_put_number(out, ENTRY_ID, id);
    proto_put_number(out, FRAME_NAME, id);
    proto_put_number(out, FRAME_MAPPING, mapping);
    proto_put_number(out, FRAME_ADDRESS, 0);
    proto_end(out, frame);
    return id;
}

static void intern_stack(struct sample_writer *writer, uint32_t id)
{
    const struct path_node *nodes = writer->stacks.tree.nodes.items;
    for (uint32_t node = id; node; node = nodes[node].parent)
        vec_push(&writer->path, frame_id(writer, nodes[node].label));
    size_t stack = proto_begin(&writer->interned, INTERNED_STACK);
    proto_put_number(&writer->interned, ENTRY_ID, id);
    while (writer->path.count)
        proto_put_number(&writer->interned, STACK_FRAME, writer->path.items[--writer->path.count]);
    proto_end(&writer->interned, stack);
}

/* Text of perf script may have only the thread's number. */
static int32_t pid_of(const struct profile *profile, const struct profile_thread *thread)
{
    pid_t pid = profile->processes.items[thread->process].pid;
    return MAX(pid ? pid : thread->tid, 0);
}

static void put_sample(struct sample_writer *writer, const struct logged_sample *sample)
{
    const struct profile *profile = writer->profile;
    uint32_t stack = writer->stacks.of_node[sample->stack].call_node;
    byte_buffer *out = packet_begin_at(writer->packets, writer->sequence, sample->time_ns);
    proto_put_number(out, PACKET_FLAGS, SEQUENCE_NEEDS_STATE);
    if (is_new(writer, INTERNED_STACK, stack)) {
        writer->interned.count = 0;
        intern_stack(writer, stack);
        proto_put_bytes(out, PACKET_INTERNED, writer->interned.items, writer->interned.count);
    }
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    size_t cpu = sample->cpu == NO_CPU ? 0 : sample->cpu;
    vec_extend_to(&writer->cpu_totals, cpu + 1);
    bool is_in_kernel = profile_module(profile, stack_leaf(profile, sample->stack)->module)->kind == MODULE_KERNEL;
    size_t message = proto_begin(out, PACKET_SAMPLE);
    proto_put_number(out, SAMPLE_CPU, cpu);
    proto_put_number(out, SAMPLE_PID, (uint64_t)pid_of(profile, thread));
    proto_put_number(out, SAMPLE_TID, (uint64_t)MAX(thread->tid, 0));
    proto_put_number(out, SAMPLE_STACK, stack);
    proto_put_number(out, SAMPLE_MODE, is_in_kernel ? MODE_KERNEL : MODE_USER);
    proto_put_number(out, SAMPLE_COUNT, writer->cpu_totals.items[cpu] += sample->cost);
    proto_end(out, message);
    packet_end(writer->packets);
}

static void put_event(struct sample_writer *writer, uint32_t id)
{
    const struct profile_event *event = &writer->profile->events.items[id];
    writer->sequence = FIRST_SAMPLE_SEQUENCE + id;
    id_map_empty(&writer->written);
    writer->cpu_totals.count = 0;
    byte_buffer *out = packet_begin_at(writer->packets, writer->sequence, 0);
    proto_put_number(out, PACKET_FLAGS, SEQUENCE_IS_CLEARED);
    size_t defaults = proto_begin(out, PACKET_DEFAULTS);
    size_t sample_defaults = proto_begin(out, DEFAULTS_SAMPLE);
    size_t timebase = proto_begin(out, DEFAULTS_TIMEBASE);
    proto_put_number(out, TIMEBASE_PERIOD, event->cost.total / event->cost.samples);
    proto_put_text(out, TIMEBASE_NAME, event->name);
    proto_end(out, timebase);
    proto_end(out, sample_defaults);
    proto_end(out, defaults);
    packet_end(writer->packets);
    VEC_EACH(sample, &writer->profile->log.samples)
        if (sample->event == id)
            put_sample(writer, sample);
}

void packets_write_samples(struct packet_writer *packets)
{
    struct profile *profile = &packets->run->profile;
    if (!profile->log.samples.count)
        return;
    VEC_EACH(thread, &profile->threads)
        if (thread->tid > 0)
            packet_name_thread(packets, 0, pid_of(profile, thread), profile->processes.items[thread->process].name,
                               thread->tid, thread->name);
    struct sample_writer writer = {packets, .profile = profile};
    named_stacks_build(&writer.stacks, profile);
    for (uint32_t id = 0; id < profile->events.count; id++)
        if (profile->events.items[id].has_time && profile->events.items[id].cost.samples)
            put_event(&writer, id);
    named_stacks_clear(&writer.stacks);
    id_map_clear(&writer.written);
    vec_clear(&writer.interned);
    vec_clear(&writer.path);
    vec_clear(&writer.cpu_totals);
}
