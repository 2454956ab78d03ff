/* Files each event of a Chrome trace under its thread, once all its fields are known. */
#pragma once

#include "formats/chrome/trace.h"

struct number_argument {
    size_t name_offset;
    double value;
};

struct event {
    char phase;
    bool has_time, has_duration, has_name, has_id, has_name_argument, is_global, is_clang_total;
    int64_t time_ns, duration_ns;
    int32_t pid, tid;
    uint64_t id, category;
};

/* The parser fills in the event at hand. */
struct event_reader {
    struct chrome_trace *trace;
    struct event event;
    GString *name, *name_argument, *argument_names;
    size_t argument_offset;
    VEC(struct number_argument) numbers;
    struct v8_chunk chunk;
    struct string_pool task_names; /* of pids and tids that are not numbers; they count down from -2 */
    struct id_map thread_ids;
};

void event_reader_add(struct event_reader *reader);
void event_reader_add_profile(struct event_reader *reader); /* the chunk, as a whole profile of no known thread */
