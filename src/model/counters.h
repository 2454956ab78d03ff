/* The counters model: named totals by scope, and their course over time. A zeroed set is empty. */
#pragma once

#include "base/string_pool.h"

#include <stdbool.h>
#include <stdint.h>

/* A scope is any name: "CPU3", "S0", a thread, a cgroup, a region. This one is for all that was measured. */
#define SCOPE_COMMAND "command"
#define CGROUP_SCOPE_PREFIX "cgroup "

/* Events are spelt as perf spells them. Times are in nanoseconds, and memory in bytes. */
#define COUNTER_WALL_TIME "duration_time"
#define COUNTER_USER_TIME "user_time"
#define COUNTER_SYSTEM_TIME "system_time"
#define COUNTER_PEAK_MEMORY "peak_memory"

enum count_state {
    COUNT_NOT_SUPPORTED,
    COUNT_NOT_COUNTED, /* it never got a counter */
    COUNT_MEASURED,
};

/* One reading. The strings are borrowed. */
struct count {
    const char *scope;
    const char *event;
    const char *unit; /* NULL for a plain count */
    uint32_t group;   /* events of one group were counted together; 0 for none */
    enum count_state state;
    double value;      /* scaled up to the whole time */
    double missed;     /* the share of that time in which it had no counter */
    double spread;     /* of repeated runs: the standard error as a share of the value; else 0 */
    double running_ns; /* 0 if unknown */
};

/* One event in all its scopes. An event that was counted twice, in two groups or two passes, has two series. */
struct counter_series {
    const char *event;
    const char *unit;
    uint32_t pass;
    uint32_t group;
    size_t latest_reading; /* its position plus one */
};

struct counter {
    const char *scope;
    const char *event;
    uint32_t scope_id, series;
    enum count_state state; /* without COUNT_MEASURED, the value means nothing */
    double value, missed, spread, running_ns;
    uint32_t reading_count;
    uint32_t round, repeats; /* when it was last seen, and how often then */
};

/* A series over all scopes, in one interval. */
struct counter_reading {
    uint32_t interval, series;
    double value;
};

struct counter_interval {
    uint64_t start_ns, end_ns;
};

#define OUTSIDE_TREE (NO_ID - 1)

/* A metric that another tool worked out, mostly a node of a top-down tree. */
struct given_share {
    const char *id; /* the metric's, or else the tool's own name */
    const char *title;
    uint32_t parent; /* its position, NO_ID at the first level, or OUTSIDE_TREE */
    uint32_t count;  /* of the rows, for several cores or times, that `sum` adds up */
    double sum;
    bool is_of_cycles; /* and not of slots */
};

struct counters {
    VEC(struct counter) totals;
    VEC(struct counter_series) series;
    struct string_pool scopes;
    VEC(struct counter_interval) intervals;
    VEC(struct counter_reading) readings; /* by interval */
    VEC(struct given_share) shares;
    VEC(const char *) pass_titles; /* by pass; what was run, where known */

    /* What the formulas need to know of the machine. */
    const char *cpu_id; /* as pmu_host_cpu_id() gives it, or a model's name; NULL if unknown */
    unsigned slots;     /* a cycle; 0 if unknown */
    bool knows_smt, has_smt;
    bool takes_whole_cpus;
    double installed_memory;
    bool has_no_pmu;
    unsigned repeats; /* the runs that each count is the mean of; 0 if unknown */

    uint32_t pass, round;
    bool is_in_interval;
    struct string_pool strings;
    struct id_map series_ids, counter_ids;
};

/* Adds to a total, whatever has been added before. */
void counters_add(struct counters *counters, const char *scope, const char *event, double value);

/* Adds a reading. An event that comes again in the same scope and round is another series, not more of the same. */
void counters_record(struct counters *counters, const struct count *count);

/* Each of these starts a round. A pass is another run of the program, whose counts are kept apart: a ratio must not
 * divide one pass's event by the sum of two. */
void counters_start_round(struct counters *counters);
void counters_start_pass(struct counters *counters);
void counters_start_interval(struct counters *counters, uint64_t start_ns, uint64_t end_ns);

static inline size_t counters_pass_count(const struct counters *counters)
{
    return counters->series.count ? counters->series.items[counters->series.count - 1].pass + 1 : 0;
}

/* The first that was measured, or NULL. */
const struct counter *counters_find(const struct counters *counters, const char *scope, const char *event);
const struct counter *counters_find_in_pass(struct counters *counters, uint32_t pass, const char *scope,
                                            const char *event); /* of those that counters_add() made */
void counters_clear(struct counters *counters);
