/* Zones: named spans of a program's own choosing, with its frames and values. A reader feeds one file's events, and
 * they are added up as they come, so memory follows the number of distinct call paths. A zeroed set is empty.
 *
 *     feed = zones_open(run, filter, anchor);    then names, lanes and events;    zones_close(feed, end_ns);
 *
 * Times are nanoseconds from the start. Each lane's events come in time order; lanes may be interleaved at will. */
#pragma once

#include "base/histogram.h"
#include "base/path_tree.h"
#include "model/filter.h"
#include "model/gauges.h"
#include "model/profile.h"

#define UNNAMED_ZONE "[unnamed]" /* takes the unmatched ends that have no name */

struct run;
struct zone_feed;

/* ---- What is known once the files are read. ---- */

enum lane_kind {
    LANE_THREAD, /* its zones nest */
    LANE_ASYNC,  /* a process's spans that may overlap, or end on another thread */
    LANE_GPU,    /* a queue */
    LANE_KIND_COUNT
};

/* For a mean and a variance. */
struct moments {
    uint64_t sum;
    double squares;
};

/* Whole durations, even of a zone that --time cuts. */
struct durations {
    uint64_t count;
    struct moments ns;
    uint64_t min_ns, max_ns;
    struct histogram histogram;
};

uint64_t durations_percentile(const struct durations *durations, double share);

struct off_cpu_time {
    uint64_t runnable_ns; /* waiting for a CPU */
    uint64_t blocked_ns;  /* waiting for anything else */
};

/* One name on all the lanes of one kind. */
struct zone {
    uint32_t name;
    enum lane_kind kind;
    struct durations durations;
    uint64_t total_ns; /* recursion is counted once */
    uint64_t self_ns;  /* only on threads; else the same as the total */
    uint64_t unmatched_begins, unmatched_ends;

    /* On threads that mark frames, within whole frames: a term for each of `zones.frame_count`, 0 where it is absent.
     */
    uint64_t frame_calls;
    struct moments frame_total_ns, frame_self_ns;
    /* On all other lanes. */
    uint64_t unframed_calls, unframed_total_ns, unframed_self_ns;
};

enum {
    WORST_FRAMES = 10,
    FRAME_PARTS = 4,
};

struct slow_frame {
    uint64_t number; /* from 1 */
    uint64_t start_ns, duration_ns;
    struct off_cpu_time off_cpu;
    struct frame_part {
        uint32_t name; /* NO_ID for time in no zone */
        uint64_t self_ns;
    } parts[FRAME_PARTS]; /* the largest first; unused ones have no time */
};

/* A frame is the time from one of a thread's marks to its next. */
struct frames {
    struct durations durations;
    uint64_t first_ns, last_ns; /* the start of the first and the end of the last */
    struct off_cpu_time off_cpu;
    uint64_t sampled_ns;          /* CPU time, by the samples */
    uint64_t cpu_ns, clocked_ns;  /* CPU time by the thread's own clock, and the length of the frames that have it */
    VEC(struct slow_frame) worst; /* the longest first */
};

struct zone_lane {
    enum lane_kind kind;
    int32_t pid, tid;                   /* -1 if unknown */
    const char *name, *process;         /* NULL if unknown */
    uint32_t root;                      /* its node in the tree */
    uint64_t busy_ns;                   /* in at least one zone; not for LANE_ASYNC */
    uint64_t first_ns, last_ns;         /* of its events */
    uint64_t framed_ns, framed_busy_ns; /* of a queue: from its process's first frame to the last, and its work then */
    bool knows_waits;                   /* a schedule covers it */
    bool has_samples;
    struct frames frames;
};

struct zone_node {
    uint32_t lane;
    uint64_t count, self_ns, total_ns;
    struct off_cpu_time off_cpu; /* of its self time */
};

/* Something that adds up, such as bytes uploaded. */
struct zone_value {
    uint32_t name;
    uint64_t count;
    double total, min, max;
};

/* The samples that fell in a node's self time. */
struct zone_samples {
    uint32_t node;
    uint32_t event, stack; /* of the profile */
    struct cost cost;
};

struct zones {
    bool was_read; /* a file that can hold zones, even if it had none */
    struct string_pool names;
    VEC(struct zone) list;
    VEC(struct zone_lane) lanes; /* those that the filter takes */
    /* Node 0 is the root. Its children are labelled with lanes of threads, and the nodes below with names. */
    struct path_tree tree;
    VEC(struct zone_node) nodes;
    VEC(struct zone_value) values;
    VEC(struct zone_samples) samples;
    uint64_t frame_count, frame_marks;
    uint64_t length_ns; /* the time that is reported, for rates */
    uint64_t events;    /* before any filter */
    uint64_t dropped_events;
    uint64_t dropped_for_room; /* of those, the ones that a thread's full buffer cost */
    uint64_t open_at_end;      /* of the unmatched begins, those that the end of a file cut off */
    uint64_t cut_by_loss;      /* likewise, begins and ends whose partner may have been dropped */

    struct id_map zone_ids, value_ids;
    struct zone_join *join;
};

void zones_clear(struct zones *zones);

static inline const char *zones_text(const struct zones *zones, uint32_t name)
{
    return string_pool_text(&zones->names, name);
}

struct per_frame {
    double calls, total_ns, self_ns;
};

struct per_frame zone_per_frame(const struct zones *zones, const struct zone *zone); /* there must be frames */

/* ---- What a reader calls. ---- */

/* Ties a file on CLOCK_MONOTONIC_RAW to real time, and so to other files of that boot. */
struct clock_anchor {
    uint64_t start_ns;
    uint64_t snapshot_ns; /* on the same clock, when `real_ns` was read */
    uint64_t real_ns;     /* 0 if the file has no anchor */
    uint64_t first_ns;    /* of its first zone event, or 0: a file that began after that cannot be joined */
};

/* `anchor` is NULL for a file on another clock, which then follows the files before it and is joined with none. The
 * run's gauges may be fed until the feed is closed. The filter must last as long. */
struct zone_feed *zones_open(struct run *run, const struct sample_filter *filter, const struct clock_anchor *anchor);

/* For the markers in a scheduler trace, whose times are the schedule's. It leaves the run's duration alone. */
struct zone_feed *zones_open_in_schedule(struct run *run, const struct sample_filter *filter);

/* What to subtract from the times of an anchored file: its own start, or that of a file it joins. Stop at 0. */
uint64_t zones_start_ns(const struct zone_feed *feed);

/* Frees the feed, and adds to the run's duration. The file lasts at least until its last zone event. */
void zones_close(struct zone_feed *feed, uint64_t end_ns);

/* Look each name up once. The text need not end with a NUL. */
uint32_t zones_name(struct zone_feed *feed, const char *text, size_t length);

/* These find or add a lane. Its names may come at any time; the filter goes by the last. */
uint32_t zones_thread(struct zone_feed *feed, int32_t pid, int32_t tid);
uint32_t zones_gpu_queue(struct zone_feed *feed, int32_t pid, const char *name);
void zones_name_thread(struct zone_feed *feed, uint32_t lane, const char *name);
void zones_name_process(struct zone_feed *feed, int32_t pid, const char *name);

/* Always adds one, for a file that tells apart the threads that share an id, as after an exec. */
uint32_t zones_new_thread(struct zone_feed *feed, int32_t pid, int32_t tid);

enum zone_event_kind {
    ZONE_BEGIN,
    ZONE_END,           /* of the innermost open zone of that name; those open inside it are unmatched */
    ZONE_END_INNERMOST, /* takes no name, like the next */
    ZONE_FRAME,
    ZONE_KIND_BITS = 2
};

static inline uint32_t zone_code(enum zone_event_kind kind, uint32_t name)
{
    return name << ZONE_KIND_BITS | kind;
}

/* A batch of one thread's events, as columns. A time before the previous one is taken to be the same. */
void zones_add_events(struct zone_feed *feed, uint32_t lane, const uint64_t *times_ns, const uint32_t *codes,
                      size_t count);

static inline void zones_add_event(struct zone_feed *feed, uint32_t lane, uint64_t time_ns, enum zone_event_kind kind,
                                   uint32_t name)
{
    zones_add_events(feed, lane, &time_ns, (uint32_t[]){zone_code(kind, name)}, 1);
}

/* A frame mark with the thread's CPU time so far, which is 0 if it is not known. */
void zones_add_frame(struct zone_feed *feed, uint32_t lane, uint64_t time_ns, uint64_t cpu_ns);

/* Events of a lane are missing here, so its open zones and its frame cannot be timed. `count` is 0 if it is not known,
 * and `lane` NO_ID if the events belong to none. */
void zones_lose(struct zone_feed *feed, uint32_t lane, uint64_t count);

enum unmatched_kind {
    UNMATCHED_END,
    UNMATCHED_BEGIN,
    UNMATCHED_AT_END, /* a begin that the end of the file cut off */
};

/* For a reader that pairs events itself. `name` may be NO_ID. */
void zones_add_unmatched(struct zone_feed *feed, uint32_t lane, uint32_t name, uint64_t time_ns,
                         enum unmatched_kind kind);

/* These pair up by process, name and cookie, in either order. `name` may be NO_ID in an end if the begin's cookie is
 * enough: then give `is_named_by_begin` to both. */
struct async_event {
    int32_t pid;
    uint32_t name;
    uint64_t cookie;
    uint64_t time_ns;
    bool is_end;
    bool is_named_by_begin;
};

void zones_add_async(struct zone_feed *feed, struct async_event event);

/* A finished span on a GPU queue. They may nest, and come roughly in time order. */
void zones_add_gpu_span(struct zone_feed *feed, uint32_t lane, uint32_t name, uint64_t start_ns, uint64_t end_ns);

void zones_add_value(struct zone_feed *feed, uint32_t lane, uint32_t name, uint64_t time_ns, double amount);

/* Whether the filter takes a process, for its gauges. */
bool zones_takes_process(const struct zone_feed *feed, int32_t pid);

/* ---- What joins them with samples and a schedule. ---- */

/* Call before reading files that zones will follow: samples and waits are then kept until those are read. */
void zones_expect(struct zones *zones, bool is_expected);
bool zones_are_expected(const struct zones *zones);
void zones_drop_kept(struct zones *zones); /* the samples and waits that no zones have taken */

/* A stretch that a thread spent off the CPU, on the schedule's times and in their order. Cheap if nobody wants it. */
void zones_add_wait(struct zones *zones, int32_t tid, uint64_t start_ns, uint64_t end_ns, bool is_runnable);
void zones_add_samples(struct zones *zones, const struct profile *profile, const struct sample_batch *batch);
