/* The events of a scheduler trace as they came, for an export that must give the same schedule again. Only those in the
 * window and on the chosen CPUs are kept. A zeroed log is empty. */
#pragma once

#include "base/slice_map.h"
#include "model/sched_event.h"

/* A marker that stands for schedule_set_partial(). */
#define PARTIAL_TRACE_MARKER "hotlens: only some threads' switches were recorded"

/* As a struct sched_event, with names from the log and the time from the start. */
struct logged_event {
    uint64_t time_ns;
    uint64_t value;
    uint32_t type; /* NO_ID for what is known without an event of the file's */
    uint32_t name, prev_name;
    int32_t current_tid, tid, prev_tid;
    uint16_t cpu, target_cpu;
    uint8_t kind; /* an enum sched_kind, or LOGGED_GAP */
    uint8_t prev_state;
    bool in_interrupt;
};

enum {
    LOGGED_GAP = SCHED_EVENT_KIND_COUNT /* events of the CPU are missing here */
};

struct sched_log {
    VEC(struct logged_event) events;
    struct slice_map names;
    uint64_t from_ns; /* where the window starts */
};

static inline void sched_log_add(struct sched_log *log, unsigned kind, const struct sched_event *event,
                                 uint64_t time_ns)
{
    uint32_t name = slice_map_id(&log->names, event->name.length ? event->name.text : "", event->name.length);
    uint32_t prev_name =
        slice_map_id(&log->names, event->prev_name.length ? event->prev_name.text : "", event->prev_name.length);
    vec_push(&log->events,
             (struct logged_event){time_ns, event->value, event->type, name, prev_name, event->current_tid, event->tid,
                                   event->prev_tid, (uint16_t)event->cpu, (uint16_t)event->target_cpu, (uint8_t)kind,
                                   (uint8_t)event->prev_state, event->in_interrupt});
}

static inline struct text_span sched_log_name(const struct sched_log *log, uint32_t name)
{
    size_t start = name ? log->names.ends.items[name - 1] : 0;
    size_t length = log->names.ends.items[name] - start;
    return (struct text_span){length ? (const char *)log->names.texts.items + start : "", length};
}

static inline void sched_log_clear(struct sched_log *log)
{
    vec_clear(&log->events);
    slice_map_clear(&log->names);
}
