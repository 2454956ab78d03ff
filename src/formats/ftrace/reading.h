/* What the readers of all scheduler formats do alike: start and end a schedule, report damage, and keep memory flat. */
#pragma once

#include "base/cursor.h"
#include "base/id_map.h"
#include "formats/read.h"
#include "model/sched_feed.h"

struct trace_reading {
    struct run *run;
    const struct input *input;
    const struct read_options *options;
    struct schedule *schedule;
    struct cursor bytes; /* all that is being read */
    bool is_mapped;
    unsigned passes; /* that the reader makes over them */
    uint64_t passed, next_give_back;
    bool has_events, has_repeats;
    struct id_map owners; /* the instance whose events of a type and CPU are taken */
    char *first_fault;
    uint64_t fault_count;
};

static inline struct cursor cursor_over_bytes(GBytes *bytes)
{
    return cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static inline struct text_span span_of(struct cursor bytes)
{
    return (struct text_span){(const char *)bytes.next, bytes.remaining};
}

static inline bool span_is(struct text_span span, const char *text)
{
    return span.length == strlen(text) && memcmp(span.text, text, span.length) == 0;
}

static inline bool span_starts_with(struct text_span span, const char *text)
{
    return span.length >= strlen(text) && memcmp(span.text, text, strlen(text)) == 0;
}

bool trace_begin(struct trace_reading *reading, struct run *run, const struct input *input,
                 const struct read_options *options, GError **error);

/* Ends the schedule. Damage becomes a caveat, or the error if no event could be read. */
bool trace_end(struct trace_reading *reading, GError **error);

void trace_note_fault(struct trace_reading *reading, const char *format, ...) G_GNUC_PRINTF(2, 3);
void trace_note_damage(struct trace_reading *reading, const void *place, const char *what); /* with its offset */

/* For a trace whose clock counts something other than nanoseconds. */
void trace_note_ticks(struct trace_reading *reading);

void trace_list_cpus(struct trace_reading *reading, uint64_t count);

enum ownership {
    OWNED,
    OWNED_BY_ANOTHER,
    NEEDS_NO_OWNER,
};

/* An event that is enabled in two tracefs instances is in both, so the first to have its type on a CPU owns them. */
enum ownership trace_claim_event(struct trace_reading *reading, const struct sched_event *event, uint32_t instance);

void trace_give_back(struct trace_reading *reading);

/* Says that `size` more bytes have been read, from anywhere in the file. */
static inline void trace_pass(struct trace_reading *reading, size_t size)
{
    reading->passed += size;
    if (G_UNLIKELY(reading->passed >= reading->next_give_back))
        trace_give_back(reading);
}

static inline void trace_add(struct trace_reading *reading, const struct sched_event *event)
{
    reading->has_events = true;
    schedule_add(reading->schedule, event);
}

/* HongMeng's idle threads have ids of their own, except in a switch's fields. */
static inline bool is_hongmeng_idle(struct text_span name)
{
    return span_starts_with(name, "tppmgr-idle-");
}

/* Sets the name that a format gives the running task, unless it is a placeholder such as <...>. */
static inline void event_name_current(struct sched_event *event, struct text_span name)
{
    if (is_hongmeng_idle(name))
        event->current_tid = 0;
    else if (name.length && (name.text[0] != '<' || name.text[name.length - 1] != '>'))
        event->current_name = name;
}

/* Calls `take` for each line of the form "TID TEXT", as in saved_cmdlines. */
void trace_each_task_line(struct cursor text, void (*take)(int32_t tid, struct text_span rest, void *context),
                          void *context);
void trace_name_thread(struct trace_reading *reading, int32_t tid, struct text_span name);
void trace_name_threads(struct trace_reading *reading, struct cursor saved_cmdlines);
