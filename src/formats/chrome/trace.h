/* What a Chrome trace holds. Its events may come in any order, so all are kept, in a few words each, until its end.
 * Times are nanoseconds on the file's own clock. */
#pragma once

#include "formats/read.h"

#define V8_EVENT_NAME "wall-clock" /* V8 samples a thread whether it runs or not */

/* A B or E event. An E may have NO_ID for a name. */
struct chrome_mark {
    int64_t time_ns;
    uint32_t name, order;
    bool is_end;
};

/* An X event, or a pair of those. */
struct chrome_slice {
    int64_t start_ns, end_ns;
    uint32_t name;
    uint32_t order; /* in its thread's part of the file */
};

struct chrome_thread {
    int32_t pid, tid;
    const char *name;
    int64_t profiled_from_ns, profiled_until_ns; /* by the V8 profile that ends last, so far */
    VEC(struct chrome_slice) slices;
    VEC(struct chrome_mark) marks;
};

/* An instant, a counter's reading, or an end of an asynchronous span. */
struct chrome_moment {
    int64_t time_ns;
    union {
        double value;
        uint64_t cookie;
    };
    uint32_t name, thread, order;
    char phase; /* 'i', 'C', 'b' or 'e' */
    bool is_global;
};

/* Strings are in the profile's pool. */
struct v8_node {
    int64_t id, parent; /* 0 for none */
    uint32_t name, url;
    int64_t line; /* from 0 */
};

struct v8_edge {
    size_t parent; /* among its chunk's nodes, since that one's id may be written later */
    int64_t child;
};

/* A whole profile, or the part of one that an event carries. */
struct v8_chunk {
    uint64_t id; /* of the profile, within its process */
    uint32_t thread, order;
    bool has_start;
    int64_t time_ns, start_ns, end_ns;
    VEC(struct v8_node) nodes;
    VEC(struct v8_edge) edges;
    VEC(int64_t) samples, deltas_ns;
};

struct chrome_trace {
    struct run *run;
    const struct read_options *options;
    struct zone_feed *feed;
    VEC(struct chrome_thread) threads;
    VEC(struct chrome_moment) moments;
    VEC(struct v8_chunk) chunks;
    GHashTable *process_names;
    int64_t first_ns, last_ns;
    uint64_t timeless_events;
    bool has_system_events;
    const char *fault; /* NULL if all of the file was read */
    size_t fault_offset;
};

static inline void chrome_note_time(struct chrome_trace *trace, int64_t time_ns)
{
    trace->first_ns = MIN(trace->first_ns, time_ns);
    trace->last_ns = MAX(trace->last_ns, time_ns);
}

static inline uint64_t chrome_elapsed_ns(const struct chrome_trace *trace, int64_t time_ns)
{
    return time_ns > trace->first_ns ? (uint64_t)(time_ns - trace->first_ns) : 0;
}

/* Times are held within this, so that sums of two cannot overflow. It is the year 2116 in Unix time. */
#define CHROME_LATEST_NS (INT64_MAX / 2)

void chrome_parse(struct chrome_trace *trace, const struct input *input);
void chrome_feed_zones(struct chrome_trace *trace);
void v8_chunk_clear(struct v8_chunk *chunk);
void v8_order_chunks(struct chrome_trace *trace); /* and notes their times */
void v8_add_profiles(struct chrome_trace *trace);
