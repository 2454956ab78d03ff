/* Chooses the events that metrics need, and groups them so that each ratio is of counts taken at the same moments. */
#pragma once

#include "pmu/metric.h"

#define BANDWIDTH_SET "bandwidth"

struct metric_request {
    const struct cpu_model *model;
    struct core_facts facts;
    char *const *names;                                  /* of sets and metrics */
    unsigned reserved_counters;                          /* that something else will hold all the time */
    bool (*can_count)(const char *event, void *context); /* NULL if every event of the model will do */
    void *context;
};

struct planned_group {
    VEC(char *) events; /* the leader first */
};

char *planned_group_text(const struct planned_group *group); /* in perf's syntax */

struct metric_plan {
    VEC(struct planned_group) groups;
    VEC(const char *) impossible; /* those of the request's names for which nothing can be counted */
    bool wants_bandwidth;
};

/* Fails with ERROR_USAGE, and a list of the sets, if a name is unknown. */
bool metric_plan_make(const struct metric_request *request, struct metric_plan *plan, GError **error);
void metric_plan_clear(struct metric_plan *plan);

typedef struct metric_plan metric_plan;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(metric_plan, metric_plan_clear)
