/* Which events to count: those that were named, and those that the wanted metrics need and this machine has. */
#pragma once

#include "capture/record.h"

struct stat_plan {
    struct record_plan target; /* what to measure and for how long, the events and the file */
    char **metrics;            /* with neither these nor events, the usual ones */
    char **cgroups;
    bool per_cpu, per_thread;
    bool is_beside_sampler; /* so only the health check, and in silence */
    uint64_t repeats, interval_ns;
};

struct count_choice {
    event_list events;
    size_t first_bandwidth_event; /* from here on they are kept apart by socket */
    GPtrArray *impossible;        /* the plan's metrics for which this machine has no events */
};

bool count_choose(const struct stat_plan *plan, struct count_choice *choice, GError **error);
void count_choice_clear(struct count_choice *choice);

/* Fills in what the formulas need to know of this machine. */
void count_describe_machine(const struct record_plan *target, struct counters *machine);
