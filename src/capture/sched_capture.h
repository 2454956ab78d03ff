/* Captures the scheduler's events into a perf.data file, on RECORDING_CLOCK: those of the whole machine or, for a user
 * who may not see them, the command's own switches. A plan gives `output`, `command`, `duration_ns` and `ring_bytes`,
 * which here is the size of all the rings together. */
#pragma once

#include "capture/child.h"
#include "capture/record.h"

/* The whole job, as record() does it for samples. `show_elapsed` may be NULL; it gets the part of the duration that has
 * passed, or -1. Without `reading`, the file is not read back. */
bool record_schedule(const struct record_plan *plan, void (*show_elapsed)(double fraction),
                     const struct read_options *reading, struct run *run, struct record_outcome *outcome,
                     GError **error);

/* The steps, for a command that runs the child itself. The capture has threads of its own, which take no signals. */
struct sched_capture;

/* Creates the file and starts. `child` is prepared but not yet started, or NULL. Borrows both. */
struct sched_capture *sched_capture_start(const struct record_plan *plan, const struct child *child, GError **error);

/* Stops and finishes the file, with the child's exit status if it has been reaped. Fails if it could not be written. */
bool sched_capture_stop(struct sched_capture *capture, GError **error);

/* Accepts NULL. If the capture was not stopped, as when the command could not be run, its file is withdrawn. */
void sched_capture_free(struct sched_capture *capture);
