#include "formats/perf/events.h"

static uint16_t words(uint64_t sample_type, uint64_t fields)
{
    return (uint16_t)(8 * __builtin_popcountll(sample_type & fields));
}

static void find_fields(struct perf_event *event)
{
    const uint64_t type = event->attr.sample_type;
    const uint64_t before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    const uint64_t from_id = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    if (type & PERF_SAMPLE_TIME) {
        event->sample_time_at = RECORD_HEADER_SIZE + words(type, before_time);
        event->trailer_time_at = words(type, PERF_SAMPLE_TIME | from_id);
    }
    if (type & PERF_SAMPLE_IDENTIFIER) {
        event->sample_id_at = RECORD_HEADER_SIZE;
        event->trailer_id_at = 8;
    } else if (type & PERF_SAMPLE_ID) {
        event->sample_id_at = RECORD_HEADER_SIZE + words(type, before_time | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
        event->trailer_id_at = words(type, from_id);
    }
    if (!event->attr.sample_id_all)
        event->trailer_time_at = event->trailer_id_at = 0;
}

struct perf_event *perf_events_add(struct perf_events *events, const void *attr, size_t attr_size)
{
    struct perf_event event = {0};
    memcpy(&event.attr, attr, MIN(attr_size, sizeof event.attr));
    find_fields(&event);
    if (event.attr.sample_type & PERF_SAMPLE_STACK_USER)
        events->longest_copy = MAX(events->longest_copy, event.attr.sample_stack_user);
    vec_push(&events->list, event);
    return &events->list.items[events->list.count - 1];
}

void perf_events_add_id(struct perf_events *events, const struct perf_event *event, uint64_t id)
{
    id_map_intern(&events->by_id, id, 0, perf_event_index(events, event));
}

struct perf_event *perf_events_with_id(const struct perf_events *events, uint64_t id)
{
    uint32_t index = id_map_get(&events->by_id, id, 0);
    return index == NO_ID ? NULL : &events->list.items[index];
}

struct record_sender record_sender(const struct perf_event *event, const uint8_t *record)
{
    const uint64_t type = event->attr.sample_id_all ? event->attr.sample_type : 0;
    size_t cpu_at = words(type, PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
    size_t task_at = cpu_at + words(type, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID);
    uint64_t task = type & PERF_SAMPLE_TID ? record_field(record, 0, task_at) : UINT64_MAX;
    return (struct record_sender){(int32_t)task, (int32_t)(task >> 32),
                                  type & PERF_SAMPLE_CPU ? (uint32_t)record_field(record, 0, cpu_at) : UINT32_MAX};
}

void perf_event_set_name(struct perf_event *event, struct cursor name)
{
    if (!name.remaining || !*name.next)
        return;
    g_free(event->name);
    event->name = g_strndup((const char *)name.next, name.remaining);
}

void perf_events_clear(struct perf_events *events)
{
    VEC_EACH(event, &events->list)
        g_free(event->name);
    vec_clear(&events->list);
    id_map_clear(&events->by_id);
}
