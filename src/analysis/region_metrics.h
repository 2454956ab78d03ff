/* Works out a Sunway region's counts and metrics from the runs that measured it. */
#pragma once

#include "analysis/view.h"
#include "pmu/sunway.h"

typedef VEC(const struct region_pass *) pass_list;

struct region_view {
    struct regions *regions;
    const struct report_options *options;
    const struct counted_region *region;
    const char *label;       /* its name, after its unit's where two units have the name */
    pass_list passes;        /* that give its totals */
    pass_list detail_passes; /* that give each core's */
    bool has_wrapped_pass;   /* which is in neither list */
    double cycles;           /* of all cores; NAN if not counted */
};

typedef VEC(struct region_view) region_views;

/* Costliest first. */
region_views region_views_make(struct view *view);
void region_views_clear(region_views *views);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(region_views, region_views_clear)

/* These give NAN for what was not measured. `scope` is one of those in model/regions.h. */

/* The mean of the reports that counted it. */
double region_count(const struct region_view *view, const char *scope, const char *event);

/* `id` names a metric or any other formula. A share that rounding has pushed just past 0 or 1 is brought back. */
double region_metric(const struct region_view *view, const char *scope, const char *id);

struct core_cycles {
    unsigned core;
    double cycles;
};

typedef struct core_cycles core_ranking[HL_SW_CORES];

/* Slowest first. Returns their number, which is 0 if no report gives each core's cycles. */
size_t region_rank_cores(const struct region_view *view, core_ranking cores);

struct value rounded_count(double count);
struct value region_metric_value(const struct region_view *view, const char *scope, const char *id);
