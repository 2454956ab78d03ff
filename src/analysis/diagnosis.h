/* What a run's counters say: the headlines and findings of the health check, top-down and the software verdict. */
#pragma once

#include "analysis/bandwidth.h"
#include "analysis/thresholds.h"
#include "analysis/view.h"
#include "base/text.h"

/* A node of the top-down tree, in the order in which it is drawn. */
struct topdown_node {
    const char *id, *title;
    const char *base;   /* what it is a share of: "slots", "cycles" or "parent"; NULL if another tool did not say */
    const char *note;   /* or NULL */
    const char *parent; /* its id, or NULL */
    unsigned depth;
    double share; /* NaN if only its children are known */
};

struct diagnosis {
    struct metrics *metrics;
    struct data_table thresholds;
    VEC(struct topdown_node) tree;
    struct bandwidth bandwidth;
};

bool run_has_counters(const struct run *run);
bool run_has_only_counters(const struct run *run);

/* Sets the view's diagnosis, for the tables, and adds the facts, headlines and findings. */
void diagnosis_examine(struct view *view);
void diagnosis_free(struct diagnosis *diagnosis); /* accepts NULL */

struct value metric_value(const char *kind, double value);     /* a share or a real; null for NaN */
struct short_text metric_text(const char *kind, double value); /* "1.73", "0.005%", "12,000" */
struct value series_value(const struct counter_series *series, double value);
struct short_text series_text(const struct counter_series *series, double value);
const char *limits_text(struct document *document, const struct model_metric *metric, const struct limits *limits);
