#include "analysis/region_tables.h"

#include "analysis/region_metrics.h"
#include "base/clock.h"

#include <math.h>

enum {
    CORES_IN_ROW = 8,
    BRIEF_REGIONS = 3, /* whose every metric an unasked text report shows */
};

// clang-format off
#define REGION_COLUMNS(heading, role) {"unit", NULL, COLUMN_PLAIN}, {"region", heading, role}
// clang-format on
#define REGION_CELLS(view) text_value((view)->region->unit), text_value((view)->label)

bool run_has_regions(const struct run *run)
{
    return run->regions.list.count;
}

/* Whether --top leaves room for a row after `earlier` others. */
static bool has_room(const struct view *view, struct table *table, size_t earlier)
{
    bool is_full = view->top && earlier >= view->top;
    table->omitted_rows += is_full;
    return !is_full;
}

static struct value active_cores(const struct region_view *region)
{
    if (region_count(region, SCOPE_LEAST_CORE, SUNWAY_CYCLES) > 0)
        return COUNT_VALUE(HL_SW_CORES);
    double active = 0;
    for (unsigned core = 0; core < HL_SW_CORES; core++) {
        double cycles = region_count(region, core_scope(core).name, SUNWAY_CYCLES);
        active += isnan(cycles) ? NAN : cycles > 0;
    }
    return rounded_count(active);
}

static void add_region(struct table *table, const struct region_view *region)
{
    unsigned reports = 0;
    double calls = 0;
    VEC_EACH(pass, &region->passes) {
        reports += (*pass)->reports;
        calls += (*pass)->calls;
    }
    struct value time = rounded_count(region_metric(region, SCOPE_ALL_CORES, "seconds") * NS_PER_SECOND);
    VEC(struct value) cells = {0};
    const struct value first[] = {
        REGION_CELLS(region),          time.kind == VALUE_NULL ? time : NANOSECONDS_VALUE(time.number),
        rounded_count(region->cycles), rounded_count(reports ? calls / reports : NAN),
        COUNT_VALUE(reports),          active_cores(region)};
    for (size_t i = 0; i < table->column_count; i++)
        vec_push(&cells, i < G_N_ELEMENTS(first) ? first[i]
                                                 : region_metric_value(region, SCOPE_ALL_CORES, table->columns[i].id));
    table_add_cells(table, cells.items, cells.count);
    vec_clear(&cells);
}

static void fill_regions(struct view *view, struct table *table)
{
    g_auto(region_views) regions = region_views_make(view);
    VEC_EACH(region, &regions)
        if (has_room(view, table, table_row_count(table)))
            add_region(table, region);
}

/* From `imbalance` on, a column is the metric with its id. */
const struct table_kind regions_table = {"regions",
                                         "Regions",
                                         (const struct column[]){REGION_COLUMNS("Region", COLUMN_PLAIN),
                                                                 {"time_ns", "Time", COLUMN_PLAIN},
                                                                 {"cycles", NULL, COLUMN_PLAIN},
                                                                 {"calls", NULL, COLUMN_PLAIN},
                                                                 {"reports", NULL, COLUMN_PLAIN},
                                                                 {"active_cores", "Cores", COLUMN_PLAIN},
                                                                 {"imbalance", "Imbalance", COLUMN_PLAIN},
                                                                 {"ipc", "IPC", COLUMN_PLAIN},
                                                                 {"dual_issue", "Dual", COLUMN_PLAIN},
                                                                 {"gflops", "GFlop/s", COLUMN_PLAIN},
                                                                 {"peak_share", "Peak", COLUMN_PLAIN},
                                                                 {"ldm_conflicts", "LDM wait", COLUMN_PLAIN},
                                                                 {"gld", "gld", COLUMN_PLAIN},
                                                                 {"gst", "gst", COLUMN_PLAIN},
                                                                 {"dma_requests", "DMA", COLUMN_PLAIN},
                                                                 {0}},
                                         .fill = fill_regions,
                                         .applies = run_has_regions,
                                         .is_for_whole_run = true};

static bool is_shown_for(const struct view *view, struct table *table, const region_views *regions,
                         const struct region_view *region)
{
    bool is_unasked_text = view->options->length != REPORT_FULL && !view->options->tables;
    bool is_shown = !is_unasked_text || region - regions->items < BRIEF_REGIONS;
    table->omitted_rows += !is_shown;
    return is_shown;
}

/* Programs get a null for what was not measured; people are spared the row. */
static void fill_metrics(struct view *view, struct table *table)
{
    g_auto(region_views) regions = region_views_make(view);
    VEC_EACH(region, &regions) {
        size_t rows = 0;
        VEC_EACH(metric, &sunway_model()->metrics) {
            if (!metric->kind)
                continue;
            struct value value = region_metric_value(region, SCOPE_ALL_CORES, metric->id);
            if ((value.kind != VALUE_NULL || view->options->length == REPORT_FULL) &&
                is_shown_for(view, table, &regions, region) && has_room(view, table, rows++))
                table_add_row(table, REGION_CELLS(region), text_value(metric->id), value, text_value(metric->title));
        }
    }
}

const struct table_kind region_metrics_table = {"metrics",
                                                "Metrics",
                                                (const struct column[]){REGION_COLUMNS(NULL, COLUMN_GROUP),
                                                                        {"metric", "Metric", COLUMN_PLAIN},
                                                                        {"value", "Value", COLUMN_PLAIN},
                                                                        {"title", "Meaning", COLUMN_PLAIN},
                                                                        {0}},
                                                .fill = fill_metrics,
                                                .applies = run_has_regions,
                                                .is_for_whole_run = true};

static void fill_counters(struct view *view, struct table *table)
{
    g_auto(region_views) regions = region_views_make(view);
    VEC_EACH(region, &regions)
        VEC_EACH(event, &region->region->events)
            if (is_shown_for(view, table, &regions, region) &&
                has_room(view, table, (size_t)(event - region->region->events.items)))
                table_add_row(table, REGION_CELLS(region), text_value(*event),
                              rounded_count(region_count(region, SCOPE_ALL_CORES, *event)),
                              rounded_count(region_count(region, SCOPE_LEAST_CORE, *event)),
                              rounded_count(region_count(region, SCOPE_MOST_CORE, *event)));
}

const struct table_kind region_counters_table = {"counters",
                                                 "Counts",
                                                 (const struct column[]){REGION_COLUMNS(NULL, COLUMN_GROUP),
                                                                         {"event", "Event", COLUMN_PLAIN},
                                                                         {"value", "All cores", COLUMN_PLAIN},
                                                                         {"min", "Least core", COLUMN_PLAIN},
                                                                         {"max", "Most core", COLUMN_PLAIN},
                                                                         {0}},
                                                 .fill = fill_counters,
                                                 .applies = run_has_regions,
                                                 .is_for_whole_run = true};

static void fill_cores(struct view *view, struct table *table)
{
    g_auto(region_views) regions = region_views_make(view);
    VEC_EACH(region, &regions) {
        core_ranking cores;
        size_t count = region_rank_cores(region, cores);
        double mean = 0;
        for (size_t i = 0; i < count; i++)
            mean += cores[i].cycles / HL_SW_CORES;
        for (size_t i = 0; i < count; i++) {
            unsigned core = cores[i].core;
            if (has_room(view, table, i))
                table_add_row(table, REGION_CELLS(region), INTEGER_VALUE(core), INTEGER_VALUE(core / CORES_IN_ROW),
                              INTEGER_VALUE(core % CORES_IN_ROW), rounded_count(cores[i].cycles),
                              mean > 0 ? REAL_VALUE(cores[i].cycles / mean) : NULL_VALUE,
                              region_metric_value(region, core_scope(core).name, "ipc"),
                              region_metric_value(region, core_scope(core).name, "peak_share"));
        }
    }
}

const struct table_kind cores_table = {"cores",
                                       "Cores",
                                       (const struct column[]){REGION_COLUMNS(NULL, COLUMN_GROUP),
                                                               {"core", "Core", COLUMN_PLAIN},
                                                               {"row", "Row", COLUMN_PLAIN},
                                                               {"column", "Column", COLUMN_PLAIN},
                                                               {"cycles", "Cycles", COLUMN_PLAIN},
                                                               {"of_mean", "Of mean", COLUMN_PLAIN},
                                                               {"ipc", "IPC", COLUMN_PLAIN},
                                                               {"peak_share", "Peak", COLUMN_PLAIN},
                                                               {0}},
                                       .fill = fill_cores,
                                       .applies = run_has_regions,
                                       .is_for_whole_run = true};

static void fill_core_counters(struct view *view, struct table *table)
{
    g_auto(region_views) regions = region_views_make(view);
    VEC_EACH(region, &regions) {
        size_t rows = 0;
        for (unsigned core = 0; region->detail_passes.count && core < HL_SW_CORES; core++)
            VEC_EACH(event, &region->region->events)
                if (has_room(view, table, rows++))
                    table_add_row(table, REGION_CELLS(region), INTEGER_VALUE(core), text_value(*event),
                                  rounded_count(region_count(region, core_scope(core).name, *event)));
    }
}

const struct table_kind core_counters_table = {"core_counters",
                                               "Counts by core",
                                               (const struct column[]){REGION_COLUMNS(NULL, COLUMN_GROUP),
                                                                       {"core", "Core", COLUMN_PLAIN},
                                                                       {"event", "Event", COLUMN_PLAIN},
                                                                       {"value", "Value", COLUMN_PLAIN},
                                                                       {0}},
                                               .fill = fill_core_counters,
                                               .applies = run_has_regions,
                                               .is_for_whole_run = true};
