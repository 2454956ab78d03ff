/* simpleperf and hiperf measure waiting by sampling each switch away from a thread. Such a sample stands for the time
 * until the thread runs again, which a first pass over the records finds. */
#pragma once

#include "base/buffer.h"
#include "formats/perf/events.h"
#include "formats/perf/sample.h"

/* A zeroed one has no event. */
struct off_cpu {
    const struct perf_events *events;
    const struct perf_event *event; /* the one that samples switches */
    struct id_map thread_ids;
    VEC(size_t) open_waits; /* for each thread: its index in `waits_ns` plus one, or 0 while it runs */
    VEC(uint64_t) waits_ns; /* for each sample of the event: its length or, while it is open, its start */
    size_t next_wait;
    uint64_t last_ns;
};

/* Finds the event and turns it into OFF_CPU_EVENT_NAME. */
void off_cpu_init(struct off_cpu *off_cpu, struct perf_events *events);

/* The first pass. Threads that are waiting at its end have waited until the last record. */
void off_cpu_survey(struct off_cpu *off_cpu, const uint8_t *record);
void off_cpu_end_survey(struct off_cpu *off_cpu);

/* The second pass: sets the period in a copy of the event's next readable sample. */
void off_cpu_set_period(struct off_cpu *off_cpu, uint8_t *record);

void off_cpu_clear(struct off_cpu *off_cpu);
