#include "formats/ftrace/bundles.h"

#include "formats/ftrace/records.h"

enum bundle_field {
    BUNDLE_CPU = 1,
    BUNDLE_EVENT = 2,
    BUNDLE_LOST = 3,
    BUNDLE_COMPACT = 4,
    BUNDLE_CLOCK = 5,
    EVENT_TIME = 1,
};

/* Perfetto's CompactSched has an array for each field of its switches and wakings. */
enum column {
    SWITCH_TIME = 1,
    SWITCH_STATE = 2,
    SWITCH_TID = 3,
    COMPACT_NAME = 5,
    SWITCH_NAME = 6,
    WAKING_TIME = 7,
    WAKING_TID = 8,
    WAKING_CPU = 9,
    WAKING_NAME = 11,
    WAKING_FLAGS = 12,
    COLUMN_LIMIT
};

/* Each is in time order. Of events at one time, a waking is first and a switch last. */
enum lane {
    LANE_WAKINGS,
    LANE_PLAIN,
    LANE_SWITCHES,
    LANE_COUNT
};

#define ENDED UINT64_MAX

struct bundle_stream {
    struct event_stream stream;
    struct bundles *bundles;
    const struct bundle *bundle;
    bool has_gap;
    enum lane lane;
    uint64_t times[LANE_COUNT];
    struct cursor rest;
    struct sched_event plain;
    struct cursor columns[COLUMN_LIMIT];
    VEC(struct text_span) names;
};

struct bundles *bundles_new(struct trace_reading *reading, enum message_dialect dialect)
{
    struct bundles *bundles = g_new0(struct bundles, 1);
    bundles->reading = reading;
    bundles->decoder.schedule = reading->schedule;
    bundles->decoder.dialect = dialect;
    return bundles;
}

static uint64_t compact_start(struct cursor compact)
{
    uint64_t start_ns = ENDED, time_ns;
    for (struct proto_field field; proto_next(&compact, &field);)
        if ((field.number == SWITCH_TIME || field.number == WAKING_TIME) && proto_take_number(&field, &time_ns))
            start_ns = MIN(start_ns, time_ns);
    return start_ns;
}

static struct bundle *last_of(struct bundles *bundles, uint32_t cpu)
{
    vec_extend_to(&bundles->last_of_cpu, cpu + 1);
    return bundles->last_of_cpu.items[cpu] ? &bundles->list.items[bundles->last_of_cpu.items[cpu] - 1] : NULL;
}

void bundles_note_gap(struct bundles *bundles)
{
    VEC_EACH(cpu, &bundles->unsure_cpus)
        last_of(bundles, *cpu)->precedes_gap = true;
    bundles->unsure_cpus.count = 0;
}

void bundles_add(struct bundles *bundles, struct cursor message)
{
    struct bundle bundle = {ENDED, message.next, .size = (uint32_t)message.remaining};
    bool is_perfetto = bundles->decoder.dialect == DIALECT_PERFETTO, has_event = false;
    uint64_t cpu = 0;
    for (struct proto_field field; proto_next(&message, &field);) {
        if (field.number == BUNDLE_EVENT && !has_event) {
            bundle.start_ns = MIN(bundle.start_ns, proto_find(field.bytes, EVENT_TIME).value);
            has_event = true;
        } else if (field.number == BUNDLE_CPU) {
            cpu = field.value;
        } else if (field.number == BUNDLE_LOST) {
            bundle.follows_gap = field.value;
        } else if (is_perfetto && field.number == BUNDLE_COMPACT) {
            bundle.is_compact = true;
            uint64_t start_ns = compact_start(field.bytes);
            bundle.start_ns = MIN(bundle.start_ns, start_ns);
        } else if (is_perfetto && field.number == BUNDLE_CLOCK) {
            bundles->has_other_clock |= field.value;
        }
    }
    if (message.overrun || cpu >= MOST_CPUS) {
        trace_note_damage(bundles->reading, bundle.bytes, "a bundle of events is damaged");
        bundles_note_gap(bundles);
        return;
    }
    bundle.cpu = (uint16_t)cpu;
    struct bundle *last = last_of(bundles, bundle.cpu);
    if (bundle.start_ns == ENDED) { /* it has only a loss to tell of, if that */
        if (last && bundle.follows_gap)
            last->has_trailing_loss = true;
        return;
    }
    if (!last || last->precedes_gap)
        vec_push(&bundles->unsure_cpus, bundle.cpu);
    vec_push(&bundles->list, bundle);
    bundles->last_of_cpu.items[cpu] = (uint32_t)bundles->list.count;
}

static void note_damage(struct bundle_stream *stream, const void *place, const char *what)
{
    trace_note_damage(stream->bundles->reading, place, what);
    stream->has_gap = true;
}

static inline void find_plain(struct bundle_stream *stream)
{
    stream->times[LANE_PLAIN] = ENDED;
    for (struct proto_field field; proto_next(&stream->rest, &field);) {
        if (field.number != BUNDLE_EVENT)
            continue;
        if (message_decode(&stream->bundles->decoder, field.bytes, &stream->plain)) {
            stream->times[LANE_PLAIN] = stream->plain.time_ns;
            return;
        }
        note_damage(stream, stream->bundle->bytes, "an event is damaged");
    }
}

/* Each time is given as the difference from the one before. */
static inline void find_compact(struct bundle_stream *stream, enum lane lane)
{
    struct cursor *times = &stream->columns[lane == LANE_SWITCHES ? SWITCH_TIME : WAKING_TIME];
    stream->times[lane] = times->remaining && !times->overrun ? stream->times[lane] + proto_varint(times) : ENDED;
}

static inline bool decode_compact(struct bundle_stream *stream, struct sched_event *event)
{
    bool is_switch = stream->lane == LANE_SWITCHES;
    struct cursor *tids = &stream->columns[is_switch ? SWITCH_TID : WAKING_TID];
    struct cursor *names = &stream->columns[is_switch ? SWITCH_NAME : WAKING_NAME];
    struct cursor *details = &stream->columns[is_switch ? SWITCH_STATE : WAKING_CPU];
    *event = (struct sched_event){
        .time_ns = stream->stream.time_ns,
        .type = message_type(&stream->bundles->decoder, is_switch ? PAYLOAD_SWITCH : PAYLOAD_WAKING),
        .current_tid = NO_TASK,
        .current_pid = NO_TASK,
        .tid = (int32_t)proto_varint(tids),
        .prev_tid = NO_TASK};
    uint64_t name = proto_varint(names), detail = proto_varint(details);
    if (name < stream->names.count)
        event->name = stream->names.items[name];
    if (is_switch) {
        event->prev_state = thread_state_of_bits(detail);
    } else {
        event->target_cpu = (uint32_t)detail;
        event->in_interrupt = proto_varint(&stream->columns[WAKING_FLAGS]) & FTRACE_INTERRUPT_FLAGS; /* optional */
    }
    return !tids->overrun && !details->overrun;
}

static inline bool choose_lane(struct bundle_stream *stream)
{
    stream->lane = stream->times[LANE_PLAIN] < stream->times[LANE_WAKINGS] ? LANE_PLAIN : LANE_WAKINGS;
    if (stream->times[LANE_SWITCHES] < stream->times[stream->lane])
        stream->lane = LANE_SWITCHES;
    stream->stream.time_ns = stream->times[stream->lane];
    if (G_LIKELY(stream->stream.time_ns != ENDED))
        return true;
    if (stream->has_gap || stream->bundle->precedes_gap || stream->bundle->has_trailing_loss)
        schedule_lose(stream->bundles->reading->schedule, stream->bundle->cpu, 0);
    vec_clear(&stream->names);
    g_free(stream);
    return false;
}

static bool advance(struct event_stream *base)
{
    struct bundle_stream *stream = (struct bundle_stream *)base;
    struct bundles *bundles = stream->bundles;
    if (G_UNLIKELY(stream->has_gap))
        schedule_lose(bundles->reading->schedule, stream->bundle->cpu, 0);
    stream->has_gap = false;
    struct sched_event compact, *event = stream->lane == LANE_PLAIN ? &stream->plain : &compact;
    if (stream->lane != LANE_PLAIN && !decode_compact(stream, event)) {
        note_damage(stream, stream->bundle->bytes, "the arrays of compact events differ in length");
        stream->times[stream->lane] = ENDED;
        return choose_lane(stream);
    }
    event->cpu = stream->bundle->cpu;
    trace_add(bundles->reading, event);
    if (stream->lane != LANE_PLAIN) {
        find_compact(stream, stream->lane);
        return choose_lane(stream);
    }
    if (schedule_type_kind(bundles->reading->schedule, event->type) == SCHED_EVENT_FREQUENCY &&
        event->target_cpu < MOST_CPUS)
        bundles->has_frequency[event->target_cpu] = true;
    find_plain(stream);
    return choose_lane(stream);
}

static void open_bundle(struct bundles *bundles, const struct bundle *bundle)
{
    struct bundle_stream *stream = g_new(struct bundle_stream, 1);
    uint64_t offset = (uint64_t)(bundle->bytes - bundles->reading->bytes.next);
    *stream = (struct bundle_stream){{.rank = (uint64_t)bundle->cpu << 48 | offset, advance},
                                     bundles,
                                     bundle,
                                     bundle->follows_gap,
                                     .rest = cursor_over(bundle->bytes, bundle->size)};
    struct cursor compact = bundle->is_compact ? proto_find(stream->rest, BUNDLE_COMPACT).bytes : (struct cursor){0};
    for (struct proto_field field; proto_next(&compact, &field);) {
        if (field.number == COMPACT_NAME)
            vec_push(&stream->names, span_of(field.bytes));
        else if (field.number < COLUMN_LIMIT)
            stream->columns[field.number] = field.bytes;
    }
    if (compact.overrun)
        note_damage(stream, bundle->bytes, "compact events are damaged");
    trace_pass(bundles->reading, bundle->size);
    find_plain(stream);
    find_compact(stream, LANE_WAKINGS);
    find_compact(stream, LANE_SWITCHES);
    if (choose_lane(stream))
        merge_add(&bundles->merge, &stream->stream);
}

static int compare_bundles(const void *left_bundle, const void *right_bundle)
{
    const struct bundle *left = left_bundle, *right = right_bundle;
    return COMPARE(left->start_ns, right->start_ns) ?: COMPARE(left->bytes, right->bytes);
}

void bundles_feed(struct bundles *bundles)
{
    vec_sort(&bundles->list, compare_bundles);
    VEC_EACH(bundle, &bundles->list) {
        merge_deliver_before(&bundles->merge, bundle->start_ns);
        open_bundle(bundles, bundle);
    }
    merge_finish(&bundles->merge);
    vec_clear(&bundles->list);
    vec_clear(&bundles->last_of_cpu);
    vec_clear(&bundles->unsure_cpus);
    g_free(bundles);
}
