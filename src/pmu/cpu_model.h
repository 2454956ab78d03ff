/* What data/ knows of one kind of CPU: its events, and the formulas of its metrics. */
#pragma once

#include "pmu/data.h"

#include <stdint.h>

#define GENERIC_CPU "generic"

struct model_event {
    char *name;        /* the first of `names` */
    const char *names; /* between spaces */
    const char *encoding;
    uint64_t code;      /* perf_event_attr.config, the number that starts the encoding */
    bool needs_listing; /* it exists only where sysfs lists it: elsewhere the code would open and count nothing */
    const char *meaning;
};

/* A `metric` row, or a `let` row, which names a constant or a part of other formulas. */
struct model_metric {
    const char *id;
    const char *formula;
    const char *kind; /* NULL for a `let`. docs/counters.md lists the kinds. */
    const char *sets; /* between spaces: the names by which -M asks for it */
    const char *title;
    const char *parent; /* in the top-down tree; "" if none */
};

bool metric_is_topdown(const struct model_metric *metric);

struct cpu_model {
    char *name;
    const char *title;
    bool is_fallback;        /* it stands in for the cores of its maker that have no file */
    struct data_table table; /* with rows of any kind, for those who add their own */
    VEC(struct model_event) events;
    VEC(struct model_metric) metrics;
    GHashTable *events_by_name, *metrics_by_id;
};

/* Models are loaded on first use, from the main thread, and last as long as the process. */
const struct cpu_model *cpu_model_named(const char *name, GError **error); /* or an id. ERROR_USAGE lists the names. */
const struct cpu_model *cpu_model_for_id(const char *id);   /* see pmu_host_cpu_id(); generic if unknown or NULL */
const struct cpu_model *cpu_model_guess(const char *event); /* of which this event is a sign, or NULL */
char **cpu_model_names(void);

/* These give NULL if there is none. */
const struct model_event *cpu_model_event(const struct cpu_model *model, const char *name);
const struct model_event *cpu_model_event_with_code(const struct cpu_model *model, uint64_t code);
const char *cpu_model_libpfm_core(const struct cpu_model *model);
const struct model_metric *cpu_model_metric(const struct cpu_model *model, const char *id);
