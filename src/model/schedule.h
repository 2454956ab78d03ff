/* Who ran where, at what frequency, and who waited for whom: the totals of a scheduler trace. Readers fill it through
 * sched_feed.h. Times are nanoseconds from the trace's start, and every length is cut to the window of --time. */
#pragma once

#include "base/histogram.h"
#include "base/string_pool.h"
#include "model/sched_log.h"

/* The lengths of some stretches of time. */
struct lengths {
    uint64_t count, total_ns, min_ns, max_ns;
};

static inline void lengths_add(struct lengths *lengths, uint64_t length_ns)
{
    lengths->min_ns = lengths->count++ ? MIN(lengths->min_ns, length_ns) : length_ns;
    lengths->max_ns = MAX(lengths->max_ns, length_ns);
    lengths->total_ns += length_ns;
}

/* A tid that is used again is another thread. The idle task is none. */
struct sched_thread {
    int32_t tid;
    int32_t pid;      /* NO_TASK if the trace does not say */
    const char *name; /* its last; NULL if unknown, like the next */
    const char *process;
    bool is_chosen; /* by the filters of thread and process */

    uint64_t state_ns[THREAD_STATE_COUNT];
    uint64_t preempted_ns; /* the part of its runnable time that followed a run, not a wake-up */
    uint64_t irq_ns;       /* the part of its running time that interrupts took */
    uint64_t switches;     /* switch-ins */
    uint64_t preemptions, migrations;
    uint64_t longest_run_ns, longest_run_at_ns;
    uint32_t longest_run_cpu;

    struct lengths latency; /* from a wake-up to running */
    struct histogram latencies;
    uint64_t worst_latency_at_ns; /* when it was woken */
};

struct sched_cpu {
    bool is_listed; /* the trace knows of it, and the filter takes it */
    bool has_switches;
    uint32_t capacity, top_khz; /* as the file says; 0 if it does not */
    uint32_t highest_cap_khz;
    uint64_t busy_ns, idle_ns; /* the rest is unknown */
    uint64_t irq_ns;           /* whether busy or idle */
    uint64_t switches;
};

/* A CPU at one frequency. */
struct sched_level {
    uint32_t cpu;
    uint32_t khz; /* 0 while it is not known */
    struct lengths stays;
    uint64_t awake_ns;
    uint64_t busy_at_cap_ns; /* running a thread while no higher frequency was allowed */
};

/* A thread at one level. */
struct sched_stay {
    uint32_t thread, level;
    uint64_t run_ns, switches;
};

struct sched_idle {
    uint32_t cpu, state;
    struct lengths stays;
};

enum irq_kind {
    IRQ_HARD,
    IRQ_SOFT,
    IRQ_IPI,
    IRQ_KIND_COUNT
};

extern const char *const irq_kind_names[IRQ_KIND_COUNT];

struct irq_source {
    enum irq_kind kind;
    const char *name;
};

/* A handler's lengths leave out the handlers that interrupted it. */
struct sched_irq {
    uint32_t cpu, source;
    struct lengths handlers;
};

enum cause_kind {
    CAUSE_THREAD,
    CAUSE_INTERRUPT, /* its id is a source, or NO_ID if the trace does not name it */
};

/* One thing woke or preempted a thread, which then waited for a CPU. */
struct sched_pair {
    enum cause_kind cause_kind;
    uint32_t cause, thread;
    uint64_t count, wait_ns;
};

typedef VEC(struct sched_pair) sched_pairs;

struct sched_type {
    const char *name;
    enum sched_kind kind;
    uint64_t count; /* in the window, on the chosen CPUs */
    bool is_unlisted;
};

struct schedule {
    uint64_t start_ns;    /* on the file's own clock */
    uint64_t length_ns;   /* of the window */
    uint64_t lost_events; /* as far as the file counts them */
    uint64_t gaps;
    bool is_partial; /* only some threads' switches were recorded, so no CPU is known to be idle */
    bool is_blind_to_blocking;
    bool is_main_subject; /* the profile beside it, if any, is only the stacks of its own events */
    bool chooses_threads, chooses_cpus;
    bool has_kind[SCHED_EVENT_KIND_COUNT];

    VEC(struct sched_type) types;
    VEC(struct sched_cpu) cpus; /* by number */
    VEC(struct sched_thread) threads;
    VEC(struct sched_level) levels;
    VEC(struct sched_stay) stays;
    VEC(struct sched_idle) idles;
    VEC(struct irq_source) irq_sources;
    VEC(struct sched_irq) irqs;
    sched_pairs wakeups, preemptions;

    struct sched_log log;
    struct string_pool names;
    struct replay *replay; /* until it is finished */
};

void schedule_free(struct schedule *schedule); /* accepts NULL */

/* These accept NULL too. */
static inline bool schedule_has(const struct schedule *schedule, enum sched_kind kind)
{
    return schedule && schedule->has_kind[kind];
}

static inline bool schedule_has_wakeups(const struct schedule *schedule)
{
    return schedule_has(schedule, SCHED_EVENT_WAKING) || schedule_has(schedule, SCHED_EVENT_WAKEUP);
}

static inline bool schedule_has_irqs(const struct schedule *schedule)
{
    return schedule_has(schedule, SCHED_EVENT_IRQ_ENTRY) || schedule_has(schedule, SCHED_EVENT_SOFTIRQ_ENTRY) ||
           schedule_has(schedule, SCHED_EVENT_IPI_ENTRY) || schedule_has(schedule, SCHED_EVENT_VECTOR_ENTRY);
}
