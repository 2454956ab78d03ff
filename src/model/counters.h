/* The counters model: named totals by scope. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

/* Totals of the whole command, spelt as perf spells them. Times are in nanoseconds. */
#define SCOPE_COMMAND "command"
#define COUNTER_WALL_TIME "duration_time"
#define COUNTER_USER_TIME "user_time"
#define COUNTER_SYSTEM_TIME "system_time"

struct counter {
    char *scope;
    char *event;
    uint64_t value;
};

/* A zeroed set is empty. */
struct counters {
    VEC(struct counter) totals;
};

void counters_add(struct counters *counters, const char *scope, const char *event, uint64_t value);
const struct counter *counters_find(const struct counters *counters, const char *scope,
                                    const char *event); /* or NULL */
void counters_clear(struct counters *counters);
