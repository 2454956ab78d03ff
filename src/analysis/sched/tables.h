/* The tables and findings of a schedule. */
#pragma once

#include "analysis/view.h"

/* These two stand in for a profile's `cpus` and `threads`. */
extern const struct table_kind sched_cpus_table, sched_threads_table;

extern const struct table_kind cpu_frequency_table, cpu_idle_table, cpu_irq_table;
extern const struct table_kind thread_cores_table, class_threads_table, thread_cpus_table, thread_frequency_table,
    frequency_threads_table;
extern const struct table_kind longest_runs_table, thread_switches_table, migrations_table, process_threads_table;
extern const struct table_kind thread_states_table, wakeup_latency_table, wakeups_table, preemptions_table;

/* Whether a report that names no tables has reason to show the details of CPUs, of threads, or of a frequency. */
bool sched_is_about_cpus(const struct view *view);
bool sched_is_about_threads(const struct view *view);
bool sched_is_about_frequency(const struct view *view);

/* False where the schedule only tells a trace's zones how long they waited, and no filter asks for more. */
bool sched_is_subject(const struct view *view);
bool sched_minds_thread(const struct view *view, const struct sched_thread *thread); /* for findings */

void sched_describe(struct view *view);
void sched_examine(struct view *view);
