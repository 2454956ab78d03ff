#include "analysis/gauge_table.h"

static bool is_derived(const struct gauge *gauge)
{
    return strcmp(gauge->name, BUSY_CPUS_GAUGE) == 0;
}

bool gauges_were_recorded(const struct view *view)
{
    VEC_EACH(gauge, &view->run->timeline.gauges.list)
        if (!is_derived(gauge))
            return !schedule_has(view->run->schedule, SCHED_EVENT_SWITCH) || run_has_profile(view->run) ||
                   view->run->timeline.overlay.has_zones || view->run->schedule->chooses_threads;
    return false;
}

static void add_rows(struct view *view, struct table *table, bool of_parts)
{
    VEC_EACH(gauge, &view->run->timeline.gauges.list) {
        /* That one is made from the samples that are left, and so says nothing true under a filter. */
        bool is_spoilt = view->options->is_filtered && is_derived(gauge);
        if (gauge->count && gauge->is_part == of_parts && !is_spoilt && view_has_room(view, table))
            table_add_row(table, text_value(gauge->name), REAL_VALUE(gauge_mean(gauge)), REAL_VALUE(gauge->min),
                          REAL_VALUE(gauge_percentile(gauge, 0.5)), REAL_VALUE(gauge_percentile(gauge, 0.9)),
                          REAL_VALUE(gauge_percentile(gauge, 0.99)), REAL_VALUE(gauge->max), text_value(gauge->unit),
                          COUNT_VALUE(gauge->count), text_value(gauge->source));
    }
}

static void fill_gauges(struct view *view, struct table *table)
{
    add_rows(view, table, false);
}

static void fill_parts(struct view *view, struct table *table)
{
    add_rows(view, table, true);
}

static bool has_gauges(const struct run *run)
{
    return run->timeline.gauges.list.count;
}

static bool has_several_parts(const struct run *run)
{
    const char *source = NULL;
    VEC_EACH(gauge, &run->timeline.gauges.list) {
        if (gauge->is_part && source && gauge->source != source)
            return true;
        source = gauge->is_part ? gauge->source : source;
    }
    return false;
}

static const struct column columns[] = {{"gauge", "Gauge", COLUMN_PLAIN},
                                        {"mean", "Mean", COLUMN_PLAIN},
                                        {"min", "Min", COLUMN_PLAIN},
                                        {"p50", "p50", COLUMN_PLAIN},
                                        {"p90", "p90", COLUMN_OPTIONAL},
                                        {"p99", "p99", COLUMN_PLAIN},
                                        {"max", "Max", COLUMN_PLAIN},
                                        {"unit", "Unit", COLUMN_PLAIN},
                                        {"readings", "Readings", COLUMN_OPTIONAL},
                                        {"source", "Source", COLUMN_PATH},
                                        {0}};

const struct table_kind gauges_table = {"gauges", "Gauges", columns, fill_gauges, has_gauges, .is_for_whole_run = true};
const struct table_kind gauge_parts_table = {"gauge_parts", "Gauges of each dump", columns,
                                             fill_parts,    has_several_parts,     .is_for_whole_run = true};
