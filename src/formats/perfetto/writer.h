/* Writes a Perfetto trace: a schedule as the kernel's events, zones, frames, gauges and counters' intervals as track
 * events, and samples with their stacks. */
#pragma once

#include "model/run.h"

#include <stdio.h>

/* Whether anything of the run has times. Its tracks, its schedule's events and its samples must have been kept. */
bool perfetto_can_hold(const struct run *run);

/* The caller checks the stream for errors. */
void perfetto_write(struct run *run, FILE *out);
