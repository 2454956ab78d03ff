/* Memory sampling in the terms of this machine's hardware: Arm SPE, Intel PEBS or AMD IBS. */
#pragma once

#include "capture/record.h"

enum memory_preset {
    PRESET_LOADS_AND_STORES,
    PRESET_LOADS,
    PRESET_BRANCHES,
    PRESET_EVERYTHING,
};

extern const char *const memory_preset_names[]; /* by the enum, then NULL */

/* The events, in perf's syntax and to be freed. `least_latency` is 0 for any. Without such hardware, it fails and says
 * why. */
char *memory_events_choose(struct pmu_host *host, enum memory_preset preset, uint64_t least_latency, GError **error);

const char *memory_sampling_absence(struct pmu_host *host); /* why it has none, supposing that it has none */

bool event_is_ibs(const struct event_spec *spec);

/* Makes an event's attr fit for SPE or, if the plan samples memory, has it bring each access. */
bool memory_attr_adjust(const struct record_plan *plan, const struct event_spec *spec, struct perf_event_attr *attr,
                        GError **error);
