/* What the names in a model's formulas stand for, both when events are chosen and when counts are judged. */
#pragma once

#include "pmu/cpu_model.h"

/* What the machine or the user says overrides the model. NaN where neither does. */
struct core_facts {
    double slots_per_cycle;
    double smt_on;
    double whole_cpus;
    double installed_memory;
};

struct metric_source {
    const struct cpu_model *model;
    struct core_facts facts;
    /* Both are false where there is no value. Another metric is worked out apart, from a group of its own. */
    bool (*event_value)(const char *name, double *value, void *context);
    bool (*metric_value)(const struct model_metric *metric, double *value, void *context);
    void *context;
    size_t *trail_length; /* see formula.h */
};

bool metric_evaluate(const struct metric_source *source, const char *formula, double *value);

/* The one name for all of an event's spellings: "cycles", "CPU_CYCLES", "r11" and "event=0x11" on an Arm core. */
char *metric_event_key(const struct cpu_model *model, const char *name);
