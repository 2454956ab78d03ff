/* Zones, frames, gauges and the intervals of counters as track events. */
#include "formats/perfetto/packets.h"
#include "model/slice_edges.h"

enum {
    EVENT_TYPE = 9,
    EVENT_NAME_ID = 10,
    EVENT_TRACK = 11,
    EVENT_NAME = 23,
    EVENT_DOUBLE = 44,
    TYPE_BEGIN = 1,
    TYPE_END = 2,
    TYPE_COUNTER = 4,

    INTERNED_EVENT_NAME = 2,
    NAME_ID = 1,
    NAME_TEXT = 2,

    DESCRIPTOR_ID = 1,
    DESCRIPTOR_NAME = 2,
    DESCRIPTOR_PROCESS = 3,
    DESCRIPTOR_THREAD = 4,
    DESCRIPTOR_PARENT = 5,
    DESCRIPTOR_COUNTER = 8,
    TASK_PID = 1,
    THREAD_TID = 2,
    TASK_THREAD_NAME = 5,
    TASK_PROCESS_NAME = 6,
    COUNTER_UNIT_NAME = 6,
};

struct track_writer {
    struct packet_writer *packets;
    uint32_t track_count;
    struct id_map task_tracks; /* by pid and tid, which is NO_ID for a process */
    struct id_map written_names;
};

struct descriptor {
    const char *name;
    uint32_t parent; /* 0 for none */
    uint32_t kind;   /* 0 for a plain track, or the field that says what it is of */
    int32_t pid, tid;
    const char *unit;
};

static uint32_t describe(struct track_writer *writer, struct descriptor about)
{
    byte_buffer *out = packet_begin(writer->packets, TRACK_SEQUENCE);
    proto_put_unless_zero(out, PACKET_FLAGS, writer->track_count ? 0 : SEQUENCE_IS_CLEARED);
    size_t descriptor = proto_begin(out, PACKET_DESCRIPTOR);
    proto_put_number(out, DESCRIPTOR_ID, ++writer->track_count);
    proto_put_unless_zero(out, DESCRIPTOR_PARENT, about.parent);
    bool is_task = about.kind == DESCRIPTOR_PROCESS || about.kind == DESCRIPTOR_THREAD;
    proto_put_text(out, DESCRIPTOR_NAME, is_task ? NULL : about.name);
    if (about.kind) {
        size_t details = proto_begin(out, about.kind);
        proto_put_unless_zero(out, TASK_PID, (uint64_t)about.pid);
        proto_put_unless_zero(out, THREAD_TID, (uint64_t)about.tid);
        proto_put_text(out, about.kind == DESCRIPTOR_THREAD ? TASK_THREAD_NAME : TASK_PROCESS_NAME,
                       is_task ? about.name : NULL);
        proto_put_text(out, COUNTER_UNIT_NAME, about.unit);
        proto_end(out, details);
    }
    proto_end(out, descriptor);
    packet_end(writer->packets);
    return writer->track_count;
}

static uint32_t task_track(struct track_writer *writer, struct descriptor about)
{
    uint32_t tid = about.kind == DESCRIPTOR_THREAD ? (uint32_t)about.tid : NO_ID;
    uint32_t id = id_map_get(&writer->task_tracks, (uint32_t)about.pid, tid);
    return id != NO_ID ? id : id_map_intern(&writer->task_tracks, (uint32_t)about.pid, tid, describe(writer, about));
}

static void put_edge(struct track_writer *writer, uint32_t track, bool is_frame, const struct slice_edge *edge)
{
    byte_buffer *out = packet_begin_at(writer->packets, TRACK_SEQUENCE, edge->time_ns);
    bool has_name_id = edge->is_begin && !is_frame;
    size_t known = writer->written_names.count;
    if (has_name_id && id_map_intern(&writer->written_names, edge->label, 0, known) == known) {
        size_t interned = proto_begin(out, PACKET_INTERNED);
        size_t name = proto_begin(out, INTERNED_EVENT_NAME);
        proto_put_number(out, NAME_ID, edge->label + 1);
        proto_put_text(out, NAME_TEXT, zones_text(&writer->packets->run->timeline.zones, edge->label));
        proto_end(out, name);
        proto_end(out, interned);
    }
    proto_put_unless_zero(out, PACKET_FLAGS, has_name_id ? SEQUENCE_NEEDS_STATE : 0);
    size_t event = proto_begin(out, PACKET_TRACK_EVENT);
    proto_put_number(out, EVENT_TYPE, edge->is_begin ? TYPE_BEGIN : TYPE_END);
    proto_put_number(out, EVENT_TRACK, track);
    proto_put_unless_zero(out, EVENT_NAME_ID, has_name_id ? edge->label + 1 : 0);
    g_autofree char *frame = edge->is_begin && is_frame ? g_strdup_printf("frame %u", edge->label) : NULL;
    proto_put_text(out, EVENT_NAME, frame);
    proto_end(out, event);
    packet_end(writer->packets);
}

static uint32_t track_for(struct track_writer *writer, const struct track *track, bool is_first_layer)
{
    bool has_thread = track->pid > 0 && track->tid > 0;
    if (track->kind == TRACK_ZONES && has_thread && is_first_layer)
        return task_track(writer, (struct descriptor){track->name, .kind = DESCRIPTOR_THREAD, track->pid, track->tid});
    uint32_t process =
        track->pid > 0 ? task_track(writer, (struct descriptor){.kind = DESCRIPTOR_PROCESS, track->pid}) : 0;
    const char *owner = track->name ? track->name : "thread";
    g_autofree char *name =
        track->kind == TRACK_ASYNC_ZONES ? g_strdup("async")
        : track->kind == TRACK_GPU_ZONES
            ? g_strdup_printf("GPU: %s", track->name ? track->name : "queue")
            : g_strdup_printf(track->kind == TRACK_FRAMES ? "frames: %s %d" : "%s %d", owner, track->tid);
    return describe(writer, (struct descriptor){name, .parent = process});
}

static void put_slices(struct track_writer *writer, struct track *track)
{
    edge_layers layers = edge_layers_of(track);
    VEC_EACH(edges, &layers) {
        uint32_t id = edges->count ? track_for(writer, track, edges == layers.items) : 0;
        VEC_EACH(edge, edges)
            put_edge(writer, id, track->kind == TRACK_FRAMES, edge);
    }
    edge_layers_clear(&layers);
}

static void put_value(struct track_writer *writer, uint32_t track, uint64_t time_ns, double value)
{
    byte_buffer *out = packet_begin_at(writer->packets, TRACK_SEQUENCE, time_ns);
    size_t event = proto_begin(out, PACKET_TRACK_EVENT);
    proto_put_number(out, EVENT_TYPE, TYPE_COUNTER);
    proto_put_number(out, EVENT_TRACK, track);
    proto_put_double(out, EVENT_DOUBLE, value);
    proto_end(out, event);
    packet_end(writer->packets);
}

/* A value holds until the next, so the last is repeated where it ends. */
static void put_gauge(struct track_writer *writer, const struct gauge *gauge)
{
    if (!gauge->readings.count)
        return;
    g_autofree char *name =
        gauge->source ? g_strdup_printf("%s (%s)", gauge->name, gauge->source) : g_strdup(gauge->name);
    uint32_t track = describe(writer, (struct descriptor){name, .kind = DESCRIPTOR_COUNTER, .unit = gauge->unit});
    VEC_EACH(reading, &gauge->readings)
        put_value(writer, track, reading->start_ns, reading->value);
    const struct gauge_reading *last = &gauge->readings.items[gauge->readings.count - 1];
    put_value(writer, track, last->end_ns, last->value);
}

static void put_counters(struct track_writer *writer, const struct counters *counters)
{
    g_autofree uint32_t *tracks = g_new0(uint32_t, counters->series.count);
    VEC_EACH(reading, &counters->readings) {
        const struct counter_series *series = &counters->series.items[reading->series];
        if (!tracks[reading->series])
            tracks[reading->series] =
                describe(writer, (struct descriptor){series->event, .kind = DESCRIPTOR_COUNTER, .unit = series->unit});
        put_value(writer, tracks[reading->series], counters->intervals.items[reading->interval].start_ns,
                  reading->value);
    }
}

void packets_write_tracks(struct packet_writer *packets)
{
    struct run *run = packets->run;
    if (packets_keep_markers(run))
        return;
    struct track_writer writer = {.packets = packets};
    VEC_EACH(lane, &run->timeline.zones.lanes)
        if (lane->pid > 0 && lane->process)
            task_track(&writer, (struct descriptor){lane->process, .kind = DESCRIPTOR_PROCESS, lane->pid});
    VEC_EACH(track, &run->timeline.tracks.list)
        if (track_has_zones(track) || track->kind == TRACK_FRAMES)
            put_slices(&writer, track);
    VEC_EACH(gauge, &run->timeline.gauges.list)
        put_gauge(&writer, gauge);
    put_counters(&writer, &run->counters);
    id_map_clear(&writer.task_tracks);
    id_map_clear(&writer.written_names);
}
