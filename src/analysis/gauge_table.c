#include "analysis/gauge_table.h"

static void fill_gauges(struct view *view, struct table *table)
{
    VEC_EACH(gauge, &view->run->timeline.gauges.list) {
        /* That one is made from the samples that are left, and so says nothing true under a filter. */
        bool is_spoilt = view->options->is_filtered && strcmp(gauge->name, BUSY_CPUS_GAUGE) == 0;
        if (gauge->count && !is_spoilt && view_has_room(view, table))
            table_add_row(table, text_value(gauge->name), REAL_VALUE(gauge_mean(gauge)), REAL_VALUE(gauge->min),
                          REAL_VALUE(gauge->max));
    }
}

static bool has_gauges(const struct run *run)
{
    return run->timeline.gauges.list.count;
}

const struct table_kind gauges_table = {"gauges",
                                        "Gauges",
                                        (const struct column[]){{"gauge", "Gauge", COLUMN_PLAIN},
                                                                {"mean", "Mean", COLUMN_PLAIN},
                                                                {"min", "Min", COLUMN_PLAIN},
                                                                {"max", "Max", COLUMN_PLAIN},
                                                                {0}},
                                        .fill = fill_gauges,
                                        .applies = has_gauges,
                                        .is_for_whole_run = true};
