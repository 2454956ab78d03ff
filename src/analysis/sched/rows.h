/* What the tables of a schedule share: the ranking of threads, and the cells that name a thread. */
#pragma once

#include "analysis/ordered_rows.h"

/* The chosen threads whose weight is not 0, ranked. */
ordered_rows sched_rank_threads(const struct view *view, struct table *table,
                                uint64_t (*weigh)(const struct sched_thread *thread));

uint64_t sched_weigh_runs(const struct sched_thread *thread); /* not 0 if it ran at all */

/* For each thread, its running time on each class of core and then on the other CPUs. The caller frees it. */
typedef uint64_t class_times[CORE_CLASS_COUNT + 1];
class_times *sched_class_times(struct view *view);

/* A waker's or preempter's name. */
const char *sched_cause_name(const struct view *view, const struct sched_pair *pair);

static inline struct value khz_value(uint32_t khz)
{
    return measured(khz, COUNT_VALUE(khz));
}

static inline struct value mean_length(const struct lengths *lengths)
{
    return mean_nanoseconds(lengths->total_ns, lengths->count);
}

static inline bool run_has_switches(const struct run *run)
{
    return schedule_has(run->schedule, SCHED_EVENT_SWITCH);
}

// clang-format off
#define THREAD_COLUMNS                                                       \
    {"tid", "TID", COLUMN_PLAIN}, {"thread", "Thread", COLUMN_PLAIN},        \
    {"pid", "PID", COLUMN_OPTIONAL}, {"process", "Process", COLUMN_OPTIONAL}
// clang-format on
#define THREAD_CELLS(thread)                                  \
    INTEGER_VALUE((thread)->tid), text_value((thread)->name), \
        measured((thread)->pid > 0, INTEGER_VALUE((thread)->pid)), text_value((thread)->process)
