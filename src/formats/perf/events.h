/* The events of a recording, and which of them a record belongs to. A zeroed list is empty. */
#pragma once

#include "base/id_map.h"
#include "base/parse.h"
#include "formats/perf/format.h"

struct perf_event {
    struct perf_event_attr attr;
    char *name; /* NULL if the file has not named it */
    /* Only while recording: it is in the group of the event before it; the only CPUs on which it opens, or NULL. */
    bool follows_leader;
    const number_list *cpus;
    bool starts_waits; /* likewise: a sample is the stack at which a thread left its CPU */
    /* Offsets from the start of a sample and from the end of any other record; 0 where there is no such field. */
    uint16_t sample_time_at, sample_id_at, trailer_time_at, trailer_id_at;
    bool is_spe;        /* its samples are in the AUX trace */
    bool is_scheduling; /* its samples go to the schedule, and make no profile */
};

struct perf_events {
    VEC(struct perf_event) list;
    struct id_map by_id;
    uint32_t longest_copy; /* of a stack, in bytes */
};

static inline bool attr_is_dummy(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
}

enum {
    MAX_EVENTS = 65536
};

/* `attr` may be shorter or longer than ours. */
struct perf_event *perf_events_add(struct perf_events *events, const void *attr, size_t attr_size);
void perf_events_add_id(struct perf_events *events, const struct perf_event *event, uint64_t id);
struct perf_event *perf_events_with_id(const struct perf_events *events, uint64_t id); /* NULL if none */
void perf_event_set_name(struct perf_event *event, struct cursor name);
void perf_events_clear(struct perf_events *events);

static inline uint32_t perf_event_index(const struct perf_events *events, const struct perf_event *event)
{
    return (uint32_t)(event - events->list.items);
}

/* 0 if the record is too short to have the field. */
static inline uint64_t record_field(const uint8_t *record, size_t from_start, size_t from_end)
{
    size_t size = record_size(record);
    if (record_type(record) == PERF_RECORD_SAMPLE)
        return from_start && from_start + 8 <= size ? load_u64(record + from_start) : 0;
    return from_end && from_end + RECORD_HEADER_SIZE <= size ? load_u64(record + size - from_end) : 0;
}

/* For a kernel record, when there is at least one event. NULL for a sample with an unknown id. */
static inline const struct perf_event *perf_event_of(const struct perf_events *events, const uint8_t *record)
{
    const struct perf_event *first = events->list.items;
    if (events->list.count == 1)
        return first;
    /* perf keeps the id in the same place for all events, and writes 0 in records that it makes up. */
    uint64_t id = record_field(record, first->sample_id_at, first->trailer_id_at);
    const struct perf_event *event = id ? perf_events_with_id(events, id) : first;
    return event || record_type(record) == PERF_RECORD_SAMPLE ? event : first;
}

/* Who was running where, by the trailer of a record other than a sample. All ones where it does not say. */
struct record_sender {
    int32_t pid, tid;
    uint32_t cpu;
};

struct record_sender record_sender(const struct perf_event *event, const uint8_t *record);

/* 0 if it has none. */
static inline uint64_t record_time(const struct perf_event *event, const uint8_t *record)
{
    uint64_t time_ns = record_field(record, event->sample_time_at, event->trailer_time_at);
    return time_ns == UINT64_MAX ? 0 : time_ns;
}
