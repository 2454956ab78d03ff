/* Shares wanted events out among the fewest runs, when each counter takes one event in a run. */
#pragma once

#include "pmu/sunway.h"

struct sunway_want {
    const char *event;
    unsigned counters; /* a bit for each that may count it */
    unsigned group;    /* those of one group share a run where that costs none; 0 for no group */
    unsigned counter, run;
};

/* Sets each one's `counter` and `run`, and returns the number of runs. */
unsigned sunway_schedule(struct sunway_want *wants, size_t count);

struct sunway_run {
    const struct sunway_selector *selectors[HL_SW_COUNTERS]; /* NULL where a counter is spare */
};

typedef VEC(struct sunway_run) sunway_plan;

/* `names` are of metrics, sets of metrics, "all" for every metric, and selectors. Fails with ERROR_USAGE. */
bool sunway_make_plan(char *const *names, sunway_plan *plan, GError **error);
