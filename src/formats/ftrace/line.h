/* One line of a text trace, as the kernel, atrace, hitrace, `trace-cmd report` and `perf script` print it. */
#pragma once

#include "formats/scan.h"

/* Where its parts are. */
struct trace_line {
    uint64_t time_ns;
    uint32_t cpu;
    bool is_in_ticks;       /* the time had no unit */
    struct scan task;       /* all before the CPU */
    struct text_span flags; /* may be empty */
    struct scan rest;       /* all after the time */
};

bool trace_line_split(struct scan text, struct trace_line *line); /* false if it is no event's line */

bool trace_line_is_perfs(const struct trace_line *line);

/* Takes the name that trace-cmd puts before the task, unless the event is of the top instance. */
struct text_span trace_line_take_instance(struct trace_line *line);

/* Takes the event's name from the rest. It is empty in a line such as the function tracer's. */
struct text_span trace_line_take_name(struct trace_line *line);

/* Sets all of a zeroed `event` but its type. False if its fields are not those of `kind`. */
bool trace_line_decode(const struct trace_line *line, enum sched_kind kind, struct sched_event *event);

/* `trace-cmd report` puts the writer's symbol before a marker's text. */
void trace_line_drop_symbol(struct trace_line *line);
