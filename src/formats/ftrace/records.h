/* Decodes the kernel's binary trace records, as in trace.dat, hitrace's raw files and perf's raw samples, by the
 * `format` texts of tracefs. */
#pragma once

#include "base/cursor.h"
#include "model/sched_feed.h"

enum {
    FTRACE_INTERRUPT_FLAGS = 0x08 | 0x10 | 0x40 /* of a record: in a hard or soft interrupt, or an NMI */
};

struct ftrace_formats;

/* Events get their types from `schedule`. All texts are borrowed, and one is parsed when its first record comes. */
struct ftrace_formats *ftrace_formats_new(struct schedule *schedule);
void ftrace_formats_free(struct ftrace_formats *formats); /* accepts NULL */

void ftrace_formats_add(struct ftrace_formats *formats, struct cursor text);         /* one, or several end to end */
void ftrace_formats_add_strings(struct ftrace_formats *formats, struct cursor text); /* printk_formats, for IPIs */

/* As trace.dat and perf.data hold them: a count of texts, each after its size; and a count of such lists, each after
 * its system's name. Damage leaves an overrun. */
void ftrace_formats_add_list(struct ftrace_formats *formats, struct cursor *data);
void ftrace_formats_add_systems(struct ftrace_formats *formats, struct cursor *data);

/* What trace.dat 6 starts with, which is also perf.data's tracing data. */
struct tracing_header {
    const char *version;
    bool is_big_endian;
    uint8_t long_size; /* of the recording program, which may differ from the kernel's */
    uint32_t page_size;
    struct cursor page_format;
};

bool tracing_header_is(struct cursor data);
struct tracing_header tracing_header_read(struct cursor *data); /* up to the page size, as in version 7 too */

/* The rest, up to and including printk_formats. */
void ftrace_formats_add_tracing_data(struct ftrace_formats *formats, struct cursor *data,
                                     struct tracing_header *header);

/* Sets all of `event` but its time and CPU; `current_pid` becomes NO_TASK. Its names last until the next call, if the
 * record does. False if the record does not fit its format; one with no format has the type "other". */
bool ftrace_record_decode(struct ftrace_formats *formats, const uint8_t *record, size_t size,
                          struct sched_event *event);

/* The size that a format text gives the first of `names` that it has, or 0. They are separated by spaces. */
unsigned ftrace_format_field_size(struct cursor text, const char *names);

typedef struct ftrace_formats ftrace_formats;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ftrace_formats, ftrace_formats_free)
