/* The state of the file that is being read, shared by the zones*.c files alone. */
#pragma once

#include "model/run.h"

/* One name on one lane. */
struct zone_cell {
    uint32_t name;
    uint32_t open_count;
    uint64_t frame_number; /* the marks before it was last touched, plus one */
    struct zone sums;

    /* As of the lane's last frame mark. */
    uint64_t marked_calls, marked_total_ns;
    uint64_t frame_self_ns; /* since then */
};

struct feed_node {
    uint32_t parent; /* NO_ID for a lane's root, like the cell */
    uint32_t cell;
    uint64_t count, self_ns;
    struct off_cpu_time off_cpu;
};

/* An end sets its cell's total and its lane's busy time to what they were at the begin, plus its own length. That
 * counts recursion once, and a begin that never ends changes nothing. */
struct open_zone {
    uint32_t node, cell;
    uint64_t start_ns;
    uint64_t total_before_ns, busy_before_ns;
    uint64_t framed_self_ns;   /* the part of its self time that earlier frames have */
    struct moments frame_base; /* once it spans a mark: its cell's `frame_total_ns` is this plus the lane's frames */
    struct off_cpu_time off_cpu;
};

/* A sample, or a stretch off the CPU. */
struct side_event {
    uint64_t time_ns;
    uint64_t length;       /* the sample's period, or nanoseconds */
    uint32_t event, stack; /* of a sample; a wait's `event` says whether it is runnable */
};

struct side_queue {
    VEC(struct side_event) events;
    size_t next;
};

struct joined_thread {
    struct side_queue samples, waits;
};

struct zone_join {
    bool is_expected;
    bool has_schedule;
    struct id_map thread_ids;
    GPtrArray *threads; /* of struct joined_thread */
};

struct interval {
    uint64_t start_ns, end_ns;
};

struct feed_lane {
    struct zone_lane lane;
    VEC(struct open_zone) stack; /* the first stands for the lane itself */
    VEC(uint32_t) cells, nodes;
    VEC(struct zone_value) values;
    VEC(struct slice) slices, frame_slices;
    uint64_t cut_by_loss, open_at_end;
    bool has_events, has_lost;
    struct joined_thread *joined; /* NULL if there is nothing to join */
    uint64_t caught_up_ns;
    uint32_t clock_event;

    uint64_t marks, marks_in_window;
    bool is_in_frame;
    uint64_t mark_ns;
    uint64_t mark_cpu_ns, next_mark_cpu_ns; /* 0 if unknown */
    struct off_cpu_time frame_off_cpu;
    uint64_t frame_sampled_ns;
    VEC(uint32_t) touched_cells; /* since the mark */

    VEC(struct interval) spans; /* of a GPU queue: the latest, which are not in its busy time yet */
    uint64_t busy_until_ns;
};

struct zone_feed {
    struct run *run;
    struct zones *zones;
    const struct sample_filter *filter;
    struct time_window window;
    uint64_t start_ns;
    uint64_t late_ns; /* by which its own start follows that */
    bool is_overlaid, is_joined, is_in_schedule, keeps_slices;
    GString *text;

    VEC(struct feed_lane) lanes;
    VEC(struct zone_cell) cells;
    VEC(struct feed_node) nodes;
    VEC(struct zone_samples) samples;
    struct id_map lane_ids, cell_ids, node_ids, value_ids, sample_ids;
    GHashTable *process_names;
    GHashTable *waiting_asyncs;
    uint64_t last_ns;
};

static inline void durations_add(struct durations *durations, uint64_t duration_ns)
{
    durations->min_ns = durations->count++ ? MIN(durations->min_ns, duration_ns) : duration_ns;
    durations->max_ns = MAX(durations->max_ns, duration_ns);
    durations->ns.sum += duration_ns;
    durations->ns.squares += (double)duration_ns * (double)duration_ns;
    histogram_add(&durations->histogram, duration_ns);
}

static inline void off_cpu_add(struct off_cpu_time *sum, struct off_cpu_time more)
{
    sum->runnable_ns += more.runnable_ns;
    sum->blocked_ns += more.blocked_ns;
}

static inline void lane_touch_cell(struct feed_lane *lane, struct zone_cell *cell, uint32_t id)
{
    if (cell->frame_number != lane->marks + 1) {
        cell->frame_number = lane->marks + 1;
        vec_push(&lane->touched_cells, id);
    }
}

static inline struct slice feed_slice(const struct zone_feed *feed, uint64_t start_ns, uint64_t end_ns, uint32_t label)
{
    const struct time_window *window = &feed->window;
    return (struct slice){window_clamp(window, start_ns) + window->offset_ns,
                          window_clamp(window, end_ns) + window->offset_ns, label, 0};
}

/* zones.c */
uint32_t feed_lane_id(struct zone_feed *feed, enum lane_kind kind, int32_t pid, int32_t key);
uint32_t feed_cell_id(struct zone_feed *feed, uint32_t lane, uint32_t name);
void feed_note_times(struct zone_feed *feed, struct feed_lane *lane, uint64_t first_ns, uint64_t last_ns);
const char *feed_process_name(const struct zone_feed *feed, int32_t pid);

/* zones_nesting.c */
size_t lane_open_count(const struct zone_feed *feed,
                       const struct feed_lane *lane); /* that began in the window or before */
void lane_abandon_above(struct zone_feed *feed, struct feed_lane *lane, size_t depth);

/* zones_frames.c */
void lane_end_across_frames(const struct feed_lane *lane, const struct open_zone *open, struct zone_cell *cell,
                            uint64_t time_ns);
void lane_mark_frame(struct zone_feed *feed, struct feed_lane *lane, uint64_t time_ns);

/* zones_spans.c */
void feed_end_asyncs(struct zone_feed *feed);
void lane_settle_spans(const struct zone_feed *feed, struct feed_lane *lane, size_t kept);

/* zones_join.c */
struct joined_thread *join_thread(struct zones *zones, int32_t tid, bool adds);
uint64_t lane_catch_up(struct zone_feed *feed, struct feed_lane *lane,
                       uint64_t time_ns); /* gives the next one's time */

/* zones_totals.c */
void feed_add_totals(struct zone_feed *feed);
