/* What is open on each CPU and thread while a trace is read. Only the files of this folder see it. A `number` is a
 * CPU's. */
#pragma once

#include "model/run.h"
#include "model/sched_feed.h"
#include "model/schedule.h"

#define IDLE_THREAD (NO_ID - 1) /* where a thread is expected; NO_ID is an unknown one */
#define IDLE_UNKNOWN (IDLE_EXIT - 1)

enum {
    DEEPEST_INTERRUPTS = 8
};

struct open_handler {
    enum sched_kind entry;
    uint32_t number, source;
    uint64_t since_ns, nested_ns;
};

/* The part of the open run that was at one level. */
struct run_part {
    uint32_t level;
    bool is_at_cap;
    uint64_t since_ns;
};

struct open_cpu {
    bool is_taken;
    uint64_t last_event_ns;

    uint32_t thread;
    uint64_t since_ns;
    uint64_t confirmed_ns;      /* when an event last showed that thread there */
    uint32_t holder;            /* of all its events so far, before a switch; IDLE_THREAD once there can be none */
    VEC(struct run_part) parts; /* kept until the run ends, since a gap may cut it short */

    uint32_t level, cap_khz;
    uint32_t frequency_logger; /* the CPU whose losses may hide a change */
    uint64_t level_since_ns;
    bool is_awake;
    uint64_t awake_since_ns;

    uint32_t idle_state;
    uint64_t idle_since_ns;

    struct open_handler handlers[DEEPEST_INTERRUPTS];
    uint32_t depth;

    uint32_t tracks[TRACK_CPU_IRQ + 1]; /* each plus one; 0 until it has a slice */
};

/* Kernels leave out the odd switch. That may hide a short wait's end, but is no reason to doubt every sleep. */
enum gap_reach {
    GAP_HIDES_RUNS,
    GAP_HIDES_WAKEUPS,
    GAP_REACH_COUNT
};

enum name_rank {
    NAME_NONE,
    NAME_LISTED,  /* from a list beside the events, or a line's first column */
    NAME_CARRIED, /* from an event's own fields */
};

struct open_thread {
    enum thread_state state;
    uint64_t since_ns;
    size_t gaps_before[GAP_REACH_COUNT];
    uint32_t cpu; /* where it last ran, or NO_ID */
    uint32_t last_stay;
    uint32_t pair;         /* that made it runnable, or NO_ID */
    uint32_t early_waking; /* the pair of a waking that came while it still ran, or NO_ID */
    bool was_preempted, has_run, has_exited;
    uint32_t sibling; /* a thread of the same process, or NO_ID */
    enum name_rank name_rank;
    size_t name_length;
    uint32_t track, lane; /* each plus one */
    uint64_t gaps_before_marker;
};

struct replay {
    struct run *run;
    const struct sample_filter *filter;
    bool has_start;
    uint64_t now_ns, from_ns, until_ns;
    uint64_t stray_events, late_events, broken_switches;

    VEC(struct open_cpu) cpus;
    VEC(struct open_thread) threads;
    VEC(uint64_t) gap_starts[GAP_REACH_COUNT]; /* for each gap, the earliest start of it and those after it */
    struct id_map type_ids, thread_ids, level_ids, stay_ids, idle_ids, source_ids, numbered_sources, irq_ids;
    struct id_map wakeup_ids, preemption_ids, process_names;
    GString *scratch;
    struct zone_feed *zones; /* NULL until the first marker */
};

static inline bool replay_is_in_window(const struct replay *replay)
{
    return replay->now_ns >= replay->from_ns && replay->now_ns < replay->until_ns;
}

static inline uint64_t replay_length(const struct replay *replay, uint64_t start_ns, uint64_t end_ns)
{
    start_ns = MAX(start_ns, replay->from_ns);
    end_ns = MIN(end_ns, replay->until_ns);
    return end_ns > start_ns ? end_ns - start_ns : 0;
}

/* `kind` may be LOGGED_GAP. It does nothing unless the log is wanted. */
void replay_log(struct schedule *schedule, unsigned kind, const struct sched_event *event);

static inline bool replay_keeps_slices(const struct replay *replay)
{
    return replay->run->timeline.tracks.are_wanted;
}

/* schedule.c */
void replay_list_cpu(struct schedule *schedule, uint32_t cpu); /* below MOST_CPUS */
uint32_t replay_name_id(struct schedule *schedule, struct text_span name);
void replay_add_slice(struct replay *replay, uint32_t *track_plus_one, struct track track, struct slice slice);
void replay_add_cpu_slice(struct replay *replay, uint32_t cpu, enum track_kind kind, struct slice slice);

/* threads.c: who is who. */
uint32_t threads_find(struct schedule *schedule, int32_t tid, struct text_span name); /* tid is above 0 */
void threads_rename(struct schedule *schedule, uint32_t thread, struct text_span name, enum name_rank rank);
void threads_see_current(struct schedule *schedule, const struct sched_event *event);
void threads_create(struct schedule *schedule, const struct sched_event *event, enum sched_kind kind);
void threads_finish(struct schedule *schedule);

static inline void threads_see_name(struct schedule *schedule, uint32_t thread, struct text_span name)
{
    const struct open_thread *open = &schedule->replay->threads.items[thread];
    if (name.length && (open->name_length != name.length || open->name_rank != NAME_CARRIED ||
                        memcmp(schedule->threads.items[thread].name, name.text, name.length) != 0))
        threads_rename(schedule, thread, name, NAME_CARRIED);
}

/* runs.c: who runs and who waits. */
void runs_switch(struct schedule *schedule, const struct sched_event *event);
void runs_wake(struct schedule *schedule, const struct sched_event *event, enum sched_kind kind);
void runs_see_holder(struct schedule *schedule, uint32_t number, uint32_t thread);
void runs_change_level(struct schedule *schedule, uint32_t number, uint64_t time_ns);
void runs_lose(struct schedule *schedule, uint32_t number, uint64_t end_ns, enum gap_reach reach);
void runs_end_state(struct schedule *schedule, uint32_t index, enum thread_state next);
void runs_see_interrupted(struct schedule *schedule, const struct sched_event *event);
void runs_finish(struct schedule *schedule);

/* power.c: frequencies and idle states. */
uint32_t power_level(struct schedule *schedule, uint32_t cpu, uint32_t khz);
void power_set_frequency(struct schedule *schedule, uint32_t number, uint32_t khz, uint64_t time_ns);
void power_set_cap(struct schedule *schedule, uint32_t number, uint32_t khz);
void power_set_idle(struct schedule *schedule, uint32_t number, uint32_t state, uint64_t time_ns);
void power_update_awake(struct schedule *schedule, uint32_t number, uint64_t time_ns);
void power_lose(struct schedule *schedule, uint32_t number, uint64_t end_ns);

/* interrupts.c */
void interrupts_enter(struct schedule *schedule, const struct sched_event *event, enum sched_kind kind);
void interrupts_exit(struct schedule *schedule, const struct sched_event *event, enum sched_kind entry);

/* markers.c */
void markers_add(struct schedule *schedule, const struct sched_event *event);
void markers_finish(struct schedule *schedule); /* once the threads have their names */
