/* What the frames of folded stacks say beside a function's name. */
#pragma once

#include "formats/line_walk.h"
#include "model/given_stacks.h"

/* NO_ID for an inlined function that is to be hidden. */
uint32_t folded_location(struct given_stacks *given, struct scan frame);

struct folded_task {
    struct scan process, thread; /* empty if not said */
    pid_t pid, tid;
};

/* Whether the frame is one that a profiler writes for a thread or a process; it is then added to `task`. */
bool folded_take_task(struct scan frame, struct folded_task *task);

/* For a frame that is known to be a thread's name, perhaps with "-PID/TID". */
void folded_take_thread_name(struct scan frame, struct folded_task *task);

/* Whether the lines start with the names of threads, as perf's collapsers and our own export write them. */
bool folded_starts_with_threads(GBytes *bytes);
