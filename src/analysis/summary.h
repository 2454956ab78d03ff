/* The top of a report: what ran, for how long, and where its time went. */
#pragma once

#include "analysis/view.h"

/* What was recorded, and its wall, CPU and waiting time. */
void summary_describe_run(struct view *view);

/* For the selected event: the split between application, libraries and kernel, and the hottest function. */
void summary_describe_cost(struct view *view);

struct command_times {
    bool is_known;
    uint64_t wall_ns, user_ns, system_ns, cpu_ns;
    bool is_cpu_sampled; /* and so not split into user and system time */
    bool knows_waiting;
    uint64_t waiting_ns; /* during which none of its threads ran */
};

struct command_times summary_command_times(const struct view *view);
