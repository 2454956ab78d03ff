#include "formats/perfetto/reader.h"

#include "base/id_map.h"
#include "formats/archive/unpack.h"
#include "formats/ftrace/bundles.h"
#include "formats/perfetto/fields.h"

enum {
    PACKET_TAG = TRACE_PACKET << 3 | PROTO_BYTES,
    RECOGNISED_PACKETS = 8,
    FEWEST_BEFORE_DAMAGE = 3,
};

/* A list of processes or a poll of the system, which holds from its time on. */
struct snapshot {
    uint64_t time_ns;
    uint32_t number;
    struct cursor message;
};

struct perfetto_reader {
    struct event_stream snapshot_stream;
    struct trace_reading reading;
    struct bundles *bundles;
    VEC(struct snapshot) snapshots;
    size_t next_snapshot;
    VEC(uint32_t) polled_khz;
    struct id_map bundle_sequences;
    bool has_first_statistics, has_track_events;
    uint64_t first_lost, last_lost;
};

static bool is_binary(struct cursor bytes)
{
    for (size_t i = 0; i < bytes.remaining; i++)
        if (bytes.next[i] < ' ' && !g_ascii_isspace(bytes.next[i]) && bytes.next[i] != '\033')
            return true;
    return false;
}

/* It has no header. Text after an empty line starts alike, and so do pprof's files, with messages of mere numbers. */
bool perfetto_file_is(GBytes *bytes)
{
    struct cursor trace = cursor_over_bytes(bytes);
    bool has_contents = false;
    for (int count = 0; count < RECOGNISED_PACKETS && trace.remaining; count++) {
        struct proto_field packet = {0};
        if (trace.next[0] == PACKET_TAG && !proto_next(&trace, &packet))
            break; /* cut short */
        struct cursor fields = packet.bytes;
        bool has_message = false;
        for (struct proto_field field; proto_next(&fields, &field);)
            has_message |= field.wire == PROTO_BYTES;
        has_contents = has_contents || (has_message && is_binary(packet.bytes));
        if (!packet.number || fields.overrun)
            return has_contents && count >= FEWEST_BEFORE_DAMAGE;
    }
    return has_contents;
}

static bool take_packet(struct perfetto_reader *reader, struct cursor *trace, struct cursor *packet)
{
    struct proto_field field;
    struct cursor rest = *trace;
    if (!proto_next(&rest, &field) || field.number != TRACE_PACKET || field.wire != PROTO_BYTES)
        return false;
    *trace = rest;
    *packet = field.bytes;
    trace_pass(&reader->reading, packet->remaining);
    return true;
}

static enum packing find_packed(struct cursor packet, struct cursor *packed)
{
    for (struct proto_field field; proto_next(&packet, &field);) {
        *packed = field.bytes;
        if (field.number == PACKET_ZLIB || field.number == PACKET_ZSTD)
            return field.number == PACKET_ZLIB ? PACKING_ZLIB : PACKING_ZSTD;
    }
    return PACKING_NONE;
}

static bool has_packed_packets(struct perfetto_reader *reader)
{
    struct cursor trace = reader->reading.bytes, packet, packed;
    while (take_packet(reader, &trace, &packet))
        if (find_packed(packet, &packed) != PACKING_NONE)
            return true;
    return false;
}

/* The same trace with no compressed packets. Each CPU reads its own bundles, so they cannot be unpacked in turn. */
static GBytes *unpack_trace(struct perfetto_reader *reader, GError **error)
{
    static const uint8_t damaged_packet[] = {PACKET_TAG, 1, 0};
    struct cursor trace = reader->reading.bytes, packet, packed;
    uint64_t bytes_left = unpack_limit(trace.remaining);
    g_auto(open_spool) spool;
    struct unpacking unpacking = {&spool, .bytes_left = &bytes_left};
    bool is_fine = spool_open(&spool, error);
    for (const uint8_t *start = trace.next; is_fine && take_packet(reader, &trace, &packet); start = trace.next) {
        enum packing packing = find_packed(packet, &packed);
        uint64_t size = spool.size;
        is_fine = packing == PACKING_NONE ? unpack_put(&unpacking, start, (size_t)(trace.next - start), error)
                                          : unpack_stream(&unpacking, packing, &packed, error);
        if (is_fine && packing != PACKING_NONE && unpacking.fault) {
            trace_note_damage(&reader->reading, start, "compressed packets are damaged");
            spool.size = size;
            is_fine = spool_write(&spool, damaged_packet, sizeof damaged_packet, error);
        }
    }
    if (is_fine && trace.remaining) {
        trace_note_damage(&reader->reading, trace.next, "a packet is cut short or damaged");
        is_fine = spool_write(&spool, damaged_packet, sizeof damaged_packet, error);
    }
    return is_fine ? spool_map(&spool, error) : NULL;
}

static void read_processes(struct schedule *schedule, struct cursor list)
{
    for (struct proto_field task; proto_next(&list, &task);) {
        int32_t id = (int32_t)proto_find(task.bytes, TASK_ID).value;
        if (task.number == PROCESSES_PROCESS) {
            schedule_name_thread(schedule, id, id, (struct text_span){0});
            schedule_name_process(schedule, id, span_of(proto_find(task.bytes, PROCESS_ARGUMENT).bytes));
        } else if (task.number == PROCESSES_THREAD) {
            schedule_name_thread(schedule, id, (int32_t)proto_find(task.bytes, THREAD_PID).value,
                                 span_of(proto_find(task.bytes, THREAD_NAME).bytes));
        }
    }
}

/* A polled frequency stands in until an event gives the CPU's. With some drivers, none ever does. */
static void read_poll(struct perfetto_reader *reader, struct cursor poll)
{
    uint32_t cpu = 0;
    for (struct proto_field field; proto_next(&poll, &field);) {
        for (uint64_t khz; field.number == POLL_KHZ && cpu < MOST_CPUS && proto_take_number(&field, &khz); cpu++) {
            vec_extend_to(&reader->polled_khz, cpu + 1);
            if (!reader->bundles->has_frequency[cpu] && reader->polled_khz.items[cpu] != khz)
                schedule_set_first_khz(reader->reading.schedule, cpu, (uint32_t)khz);
            reader->polled_khz.items[cpu] = (uint32_t)khz;
        }
    }
}

static bool deliver_snapshot(struct event_stream *stream)
{
    struct perfetto_reader *reader = (struct perfetto_reader *)stream;
    const struct snapshot *snapshot = &reader->snapshots.items[reader->next_snapshot++];
    trace_pass(&reader->reading, snapshot->message.remaining);
    if (snapshot->number == PACKET_PROCESSES)
        read_processes(reader->reading.schedule, snapshot->message);
    else if (!reader->bundles->has_other_clock)
        read_poll(reader, snapshot->message);
    if (reader->next_snapshot == reader->snapshots.count)
        return false;
    stream->time_ns = snapshot[1].time_ns;
    return true;
}

static int compare_snapshots(const void *left_snapshot, const void *right_snapshot)
{
    const struct snapshot *left = left_snapshot, *right = right_snapshot;
    return COMPARE(left->time_ns, right->time_ns) ?: COMPARE(left->message.next, right->message.next);
}

static void read_cpus(struct schedule *schedule, struct cursor list)
{
    uint32_t cpu = 0;
    for (struct proto_field entry; cpu < MOST_CPUS && proto_next(&list, &entry);) {
        if (entry.number != CPUS_CPU)
            continue;
        uint64_t capacity = proto_find(entry.bytes, CPU_CAPACITY).value, top_khz = 0;
        for (struct proto_field field; proto_next(&entry.bytes, &field);)
            for (uint64_t khz; field.number == CPU_KHZ && proto_take_number(&field, &khz);)
                top_khz = MAX(top_khz, khz);
        schedule_describe_cpu(schedule, cpu++, (uint32_t)capacity, (uint32_t)top_khz);
    }
}

static char *copy_text(struct cursor message, uint32_t number)
{
    struct text_span text = span_of(proto_find(message, number).bytes);
    return text.length ? g_strndup(text.text, text.length) : NULL;
}

static void read_system(struct trace_reading *reading, struct cursor system)
{
    struct cursor utsname = proto_find(system, SYSTEM_UTSNAME).bytes;
    g_autofree char *release = copy_text(utsname, UTSNAME_RELEASE);
    g_autofree char *machine = copy_text(utsname, UTSNAME_MACHINE);
    if (!reading->run->facts.file)
        run_set_facts(reading->run,
                      &(struct run_facts){reading->input->name, .kernel_release = release, .architecture = machine});
}

/* The counts are since the kernel's buffers were made, and each data source gives them twice. */
static void read_statistics(struct perfetto_reader *reader, struct cursor statistics)
{
    uint64_t lost = message_lost_events(statistics);
    if (proto_find(statistics, STATISTICS_PHASE).value != PHASE_START) {
        reader->last_lost = MAX(reader->last_lost, lost);
    } else if (!reader->has_first_statistics) {
        reader->has_first_statistics = true;
        reader->first_lost = lost;
    }
}

static void read_packet(struct perfetto_reader *reader, struct cursor packet)
{
    const uint8_t *start = packet.next;
    struct proto_field body = {0};
    uint64_t time_ns = 0, sequence = 0;
    bool follows_drop = false;
    for (struct proto_field field; proto_next(&packet, &field);) {
        if (field.number == PACKET_TIME)
            time_ns = field.value;
        else if (field.number == PACKET_SEQUENCE)
            sequence = field.value;
        else if (field.number == PACKET_FOLLOWS_DROP)
            follows_drop = field.value;
        else if (field.number == PACKET_BUNDLE || field.number == PACKET_PROCESSES || field.number == PACKET_POLL)
            body = field;
        else if (field.number == PACKET_FTRACE_STATISTICS)
            read_statistics(reader, field.bytes);
        else if (field.number == PACKET_CPUS)
            read_cpus(reader->reading.schedule, field.bytes);
        else if (field.number == PACKET_SYSTEM)
            read_system(&reader->reading, field.bytes);
        reader->has_track_events |= field.number == PACKET_TRACK_EVENT;
    }
    if (packet.overrun)
        trace_note_damage(&reader->reading, start, "a packet is damaged");
    /* Every sequence's first packet claims a drop. */
    if (packet.overrun || (follows_drop && id_map_get(&reader->bundle_sequences, sequence, 0) != NO_ID))
        bundles_note_gap(reader->bundles);
    if (body.number == PACKET_BUNDLE) {
        id_map_intern(&reader->bundle_sequences, sequence, 0, 0);
        bundles_add(reader->bundles, body.bytes);
    } else if (body.number) {
        vec_push(&reader->snapshots, (struct snapshot){time_ns, body.number, body.bytes});
    }
}

static void read_packets(struct perfetto_reader *reader)
{
    struct cursor trace = reader->reading.bytes, packet;
    reader->bundles = bundles_new(&reader->reading, DIALECT_PERFETTO);
    while (take_packet(reader, &trace, &packet))
        read_packet(reader, packet);
    if (trace.remaining) {
        trace_note_damage(&reader->reading, trace.next, "a packet is cut short or damaged");
        bundles_note_gap(reader->bundles);
    }
    vec_sort(&reader->snapshots, compare_snapshots);
    if (reader->snapshots.count) {
        reader->snapshot_stream = (struct event_stream){reader->snapshots.items[0].time_ns, 0, deliver_snapshot};
        merge_add(&reader->bundles->merge, &reader->snapshot_stream);
    }
    bundles_feed(reader->bundles);
}

bool perfetto_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    struct perfetto_reader reader = {0};
    if (!trace_begin(&reader.reading, run, input, options, error))
        return false;
    reader.reading.passes = 3;
    g_autoptr(GBytes) unpacked = NULL;
    if (has_packed_packets(&reader)) {
        unpacked = unpack_trace(&reader, error);
        if (!unpacked) {
            trace_end(&reader.reading, NULL);
            return false;
        }
        reader.reading.bytes = cursor_over_bytes(unpacked);
        reader.reading.is_mapped = true;
    }
    read_packets(&reader);
    if (reader.last_lost > reader.first_lost)
        schedule_count_lost(reader.reading.schedule, reader.last_lost - reader.first_lost);
    if (reader.has_track_events)
        run_add_caveat(run, (struct caveat){"track_events", "The trace's track events were not read",
                                            "only the kernel's events and atrace's markers are", NULL});
    vec_clear(&reader.snapshots);
    vec_clear(&reader.polled_khz);
    id_map_clear(&reader.bundle_sequences);
    return trace_end(&reader.reading, error);
}
