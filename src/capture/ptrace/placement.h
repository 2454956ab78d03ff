/* Where and how promptly the tracing thread runs. Nothing here needs a privilege or touches the program. */
#pragma once

#include <sched.h>

struct placement {
    cpu_set_t allowed;
    cpu_set_t current;
    cpu_set_t busy; /* where the program has been seen running since the last move */
};

void placement_begin(struct placement *placement);

/* Keeps the calling thread off the busy CPUs, if there are others. On the program's own CPU a sample costs it twice as
 * much, and the scheduler likes to put two tasks that wake each other together. */
void placement_move(struct placement *placement);
