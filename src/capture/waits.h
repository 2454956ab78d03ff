/* Turns the stacks at which threads left their CPUs into samples that each stand for one wait. A wait's sample is
 * written when it ends, with its length as the period. */
#pragma once

#include "base/buffer.h"
#include "formats/perf/events.h"
#include "formats/perf/sample.h"

/* With these three set and the rest zero, it is ready. */
struct waits {
    const struct perf_events *events; /* of the file */
    uint32_t blocked_event;           /* the event for preempted threads, if there is one, follows it */
    byte_buffer *out;

    uint64_t from_ns;   /* what was waited before this is left out */
    GHashTable *by_tid; /* the latest wait of each living thread */
};

/* The sample has its user chain, and as its period the time that the thread has waited already. */
void waits_begin(struct waits *waits, const struct perf_sample *sample, bool is_from_kernel);

/* Takes a record of a switch. */
void waits_switch(struct waits *waits, const struct perf_event *event, const uint8_t *record);

void waits_end_thread(struct waits *waits, pid_t tid, uint64_t time_ns);
void waits_note_loss(struct waits *waits, uint64_t time_ns);
void waits_finish(struct waits *waits, uint64_t end_ns); /* ends those that are open, and frees all */
