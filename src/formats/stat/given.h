/* Metrics that another tool worked out, known by the names that it gives them. */
#pragma once

#include "model/counters.h"
#include "pmu/cpu_model.h"

struct given {
    struct counters *counters;
    GHashTable *metrics; /* by each of their names in plain letters; made on first use */
    bool is_of_small_core;
};

const struct model_metric *given_metric(struct given *given, const char *name); /* or NULL */

/* The position in `counters->shares`, or NO_ID past the limit. With no `parent`, a known node goes under its own. */
uint32_t given_node(struct given *given, const char *name, uint32_t parent);
void given_add(struct given *given, uint32_t node, const char *name, double value);

/* Takes a figure as perf prints it, in percent if it is a share. False if the name is unknown. */
bool given_take(struct given *given, const char *name, double value);

/* Takes the "62.4 %  tma_backend_bound" that perf stat puts beside its counts, in any of its forms. */
void given_take_remark(struct given *given, const char *line);

bool parse_share(const char *word, double *value); /* with or without a percent sign */

void given_clear(struct given *given);

typedef struct given given_metrics;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(given_metrics, given_clear)
