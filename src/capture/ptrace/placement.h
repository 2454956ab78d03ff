/* Where and how promptly the tracing thread runs. Nothing here needs a privilege or touches the program. */
#pragma once

#include "capture/ptrace/task_files.h"

#include <sched.h>

struct placement {
    cpu_set_t allowed;
    cpu_set_t current;
    struct task_files own;
    uint64_t queued_ns;
    unsigned rounds_to_wait;

    /* Since the last round. */
    cpu_set_t busy; /* where the program was seen running */
    unsigned samples;
    unsigned stops;
    bool has_joined;
};

void placement_begin(struct placement *placement);
void placement_end(struct placement *placement);

/* Moves the calling thread to `cpu`, until a round passes without such a move. False if it may not run there. */
bool placement_join(struct placement *placement, unsigned cpu);

/* Keeps the calling thread off the busy CPUs while that pays. The scheduler likes to put two tasks that wake each other
 * together, and on the program's own CPU a sample costs it twice as much. */
void placement_end_round(struct placement *placement);
