/* Works a CPU model's metrics out from a run's counters. */
#pragma once

#include "analysis/report.h"
#include "pmu/metric.h"

/* What is known of a series over all its scopes. */
struct series_total {
    const char *key;    /* interned: what the formulas call its event */
    const char *domain; /* interned: the kind of core and the privilege levels; NULL for an event that needs neither */
    const char *pmu;    /* interned; NULL if its name has none */
    const char *term;   /* its name without the PMU and modifiers */
    enum count_state state;
    double missed, spread;
    uint32_t scope_count;
    uint32_t next_with_key;
};

struct metrics {
    const struct counters *counters;
    const struct cpu_model *model;
    bool is_model_guessed;
    struct core_facts facts;
    struct series_total *series;
    double *totals;            /* by series; NaN where it was not measured */
    VEC(const char *) domains; /* the one with the most cycles first; at least one */
    struct string_pool names;
    GHashTable *first_with_key, *keys_by_name;
    GHashTable **bindings; /* by domain */
};

struct metric_result {
    double value;       /* NaN if it is not known */
    double missed;      /* the largest share of time that one of its events had no counter */
    bool uses_hardware; /* as opposed to software events alone */
};

struct metrics *metrics_new(const struct counters *counters, const struct report_options *options);
void metrics_free(struct metrics *metrics); /* accepts NULL */

/* `values` has a count for each series: `totals`, or those of one scope or interval. */
struct metric_result metrics_evaluate(struct metrics *metrics, const struct model_metric *metric, size_t domain,
                                      const double *values);
double metrics_value(struct metrics *metrics, const char *name); /* of the whole run; a metric, `let` or event */

/* Calls `visit` for the events that the metric's own formula uses, each with its mean over the passes. */
void metrics_each_input(struct metrics *metrics, const struct model_metric *metric,
                        void (*visit)(const struct counter_series *series, double value, void *context), void *context);
