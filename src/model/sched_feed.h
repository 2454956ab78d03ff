/* What a scheduler format's reader calls: the events of one file, in time order, and what else the file knows. */
#pragma once

#include "model/filter.h"
#include "model/sched_event.h"

#include <glib.h>

struct run;
struct schedule;

/* Fails if the run has a schedule already: two traces of one machine cannot be added up. */
struct schedule *schedule_begin(struct run *run, const struct sample_filter *filter, GError **error);

/* Every event has a type, under the file's own name for it, by which the `events` table counts it. Look it up once. */
uint32_t schedule_event_type(struct schedule *schedule, struct text_span name);
enum sched_kind schedule_type_kind(const struct schedule *schedule, uint32_t type);

/* After the last event: how the table of events spells a type. An empty name leaves it out. */
void schedule_list_type_as(struct schedule *schedule, uint32_t type, struct text_span name);

/* An event that is a little earlier than the one before is taken to be at the same time. */
void schedule_add(struct schedule *schedule, const struct sched_event *event);

/* For a trace that has every switch: the CPU runs `tid` at the event that was just added, though no switch has said so.
 * Without it, a thread that keeps a CPU throughout would have no time. */
void schedule_see_running(struct schedule *schedule, uint32_t cpu, int32_t tid);

/* Events of `cpu` are missing since its last one, so what was open there ends. `count` is 0 if it is not known. */
void schedule_lose(struct schedule *schedule, uint32_t cpu, uint64_t count);

/* Events that were overwritten before the trace's start, or lost at a time that is not known. */
void schedule_count_lost(struct schedule *schedule, uint64_t count);

/* These may come at any time. The names of events win over those given here. `pid` may be NO_TASK. */
void schedule_name_thread(struct schedule *schedule, int32_t tid, int32_t pid, struct text_span name);
void schedule_name_process(struct schedule *schedule, int32_t pid, struct text_span name);
void schedule_describe_cpu(struct schedule *schedule, uint32_t cpu, uint32_t capacity, uint32_t top_khz); /* or 0s */

/* These come before the first event. Without a start, the trace runs from its first event. */
void schedule_set_start(struct schedule *schedule, uint64_t time_ns);
void schedule_set_first_khz(struct schedule *schedule, uint32_t cpu, uint32_t khz); /* or later, from the last one on */
void schedule_set_blind_to_blocking(struct schedule *schedule); /* its switches call every wait a sleep */
void schedule_set_main_subject(struct schedule *schedule);
/* The trace has only some threads' switches, so a switch to tid 0 does not mean that the CPU is idle. */
void schedule_set_partial(struct schedule *schedule);

/* `end_ns` is 0 if the trace ends with its last event. A trace with no events at all is fine. */
void schedule_finish(struct schedule *schedule, uint64_t end_ns);
