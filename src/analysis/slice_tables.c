/* For programs, each count or metric of a slice is a row. For people, the slice is a row and the first few are columns.
 */
#include "analysis/slice_tables.h"

#include "analysis/diagnosis.h"

#include <math.h>

enum {
    TEXT_WIDTH = 84, /* for the columns of figures */
    COUNT_WIDTH = 15,
};

struct slicer {
    struct view *view;
    struct table *table;
    struct metrics *metrics;
    double *values; /* of the slice at hand, by series */
    VEC(uint32_t) filled;
    VEC(const struct model_metric *) shown_metrics;
    VEC(uint32_t) shown_series; /* in text */
    uint32_t *wall_series;      /* by pass, or NO_ID */
    bool is_text;
};

static bool is_whole_only(const struct counter_series *series)
{
    return words_have(COUNTER_WALL_TIME " " COUNTER_USER_TIME " " COUNTER_SYSTEM_TIME " " COUNTER_PEAK_MEMORY,
                      series->event);
}

static void choose_text_columns(struct slicer *slicer, struct column first)
{
    const struct counters *counters = slicer->metrics->counters;
    VEC(struct column) columns = {0};
    vec_push(&columns, first);
    size_t width = 0;
    VEC_EACH(metric, &slicer->shown_metrics) {
        vec_push(&columns, (struct column){(*metric)->id, (*metric)->id, COLUMN_PLAIN});
        width += strlen((*metric)->id) + 2;
    }
    for (uint32_t i = 0; i < counters->series.count && width < TEXT_WIDTH; i++) {
        const struct counter_series *series = &counters->series.items[i];
        if (is_whole_only(series) || isnan(slicer->metrics->totals[i]))
            continue;
        g_autofree char *heading = text_cut_end(series->event, (size_t)2 * COUNT_WIDTH);
        const char *name = document_text(slicer->view->document, "%s", heading);
        vec_push(&columns, (struct column){name, name, COLUMN_PLAIN});
        vec_push(&slicer->shown_series, i);
        width += MAX(strlen(name), strlen(series_text(series, slicer->metrics->totals[i]).text)) + 2;
    }
    vec_push(&columns, (struct column){0});
    table_take_columns(slicer->table, columns.items);
}

static struct slicer slicer_start(struct view *view, struct table *table, struct column first)
{
    struct metrics *metrics = view->diagnosis->metrics;
    const struct counters *counters = metrics->counters;
    struct slicer slicer = {view,
                            table,
                            metrics,
                            g_new(double, counters->series.count),
                            .wall_series = g_new(uint32_t, counters->pass + 1),
                            .is_text = view->options->length != REPORT_FULL};
    memset(slicer.wall_series, 0xff, (counters->pass + 1) * sizeof *slicer.wall_series);
    for (uint32_t i = 0; i < counters->series.count; i++) {
        slicer.values[i] = NAN;
        if (strcmp(counters->series.items[i].event, COUNTER_WALL_TIME) == 0)
            slicer.wall_series[counters->series.items[i].pass] = i;
    }
    const char *wanted = slicer.is_text ? "ipc l1d_miss_rate backend_bound cpus_used" : NULL;
    VEC_EACH(metric, &metrics->model->metrics) {
        bool is_wanted = metric->kind && (wanted ? words_have(wanted, metric->id)
                                                 : *metric->sets || strcmp(metric->id, "cpus_used") == 0);
        if (is_wanted && !isnan(metrics_value(metrics, metric->id)))
            vec_push(&slicer.shown_metrics, metric);
    }
    if (slicer.is_text)
        choose_text_columns(&slicer, first);
    return slicer;
}

static void slicer_end(struct slicer *slicer)
{
    g_free(slicer->values);
    g_free(slicer->wall_series);
    vec_clear(&slicer->filled);
    vec_clear(&slicer->shown_metrics);
    vec_clear(&slicer->shown_series);
}

static void slicer_set(struct slicer *slicer, uint32_t series, double value)
{
    slicer->values[series] = value;
    vec_push(&slicer->filled, series);
}

static struct value metric_cell(struct slicer *slicer, const struct model_metric *metric)
{
    return metric_value(metric->kind, metrics_evaluate(slicer->metrics, metric, 0, slicer->values).value);
}

static void add_text_row(struct slicer *slicer, struct value label)
{
    const struct counter_series *all = slicer->metrics->counters->series.items;
    struct table *table = slicer->table;
    vec_push(&table->cells, label);
    VEC_EACH(metric, &slicer->shown_metrics)
        vec_push(&table->cells, metric_cell(slicer, *metric));
    VEC_EACH(series, &slicer->shown_series)
        vec_push(&table->cells, series_value(&all[*series], slicer->values[*series]));
}

static void add_long_rows(struct slicer *slicer, const struct value *labels, size_t label_count)
{
    const struct counter_series *all = slicer->metrics->counters->series.items;
    struct value cells[5];
    struct value *own = mempcpy(cells, labels, label_count * sizeof *labels);
    VEC_EACH(series, &slicer->filled) {
        own[0] = text_value(all[*series].event);
        own[1] = NULL_VALUE;
        own[2] = series_value(&all[*series], slicer->values[*series]);
        table_add_cells(slicer->table, cells, label_count + 3);
    }
    VEC_EACH(metric, &slicer->shown_metrics) {
        own[0] = NULL_VALUE;
        own[1] = text_value((*metric)->id);
        own[2] = metric_cell(slicer, *metric);
        if (own[2].kind != VALUE_NULL)
            table_add_cells(slicer->table, cells, label_count + 3);
    }
}

static void add_bandwidth_rows(struct slicer *slicer, const struct value *times, double wall_ns)
{
    static const char *const ids[] = {"memory_read_gb_per_s", "memory_write_gb_per_s"};
    double rates[2];
    bandwidth_rates_of(&slicer->view->diagnosis->bandwidth, slicer->metrics, slicer->values, wall_ns / 1e9, rates);
    for (size_t i = 0; i < 2; i++)
        if (!isnan(rates[i]))
            table_add_row(slicer->table, times[0], times[1], NULL_VALUE, text_value(ids[i]),
                          REAL_VALUE(rates[i] / 1e9));
}

/* Adds the slice that has been set, which lasted `wall_ns`, or as long as its pass if that is NaN. */
static void slicer_add(struct slicer *slicer, const struct value *labels, size_t label_count, double wall_ns)
{
    const struct counter_series *all = slicer->metrics->counters->series.items;
    struct table *table = slicer->table;
    VEC_EACH(series, &slicer->filled) {
        uint32_t wall = slicer->wall_series[all[*series].pass];
        if (wall != NO_ID)
            slicer->values[wall] = isnan(wall_ns) ? slicer->metrics->totals[wall] : wall_ns;
    }
    size_t top = slicer->view->top;
    if (top && table_row_count(table) >= top) {
        table->omitted_rows++;
    } else if (slicer->is_text) {
        add_text_row(slicer, labels[label_count - 1]);
    } else {
        add_long_rows(slicer, labels, label_count);
        if (!isnan(wall_ns) && slicer->view->diagnosis->bandwidth.memory.count)
            add_bandwidth_rows(slicer, labels, wall_ns);
    }
    VEC_EACH(series, &slicer->filled) {
        uint32_t wall = slicer->wall_series[all[*series].pass];
        slicer->values[*series] = slicer->values[wall == NO_ID ? *series : wall] = NAN;
    }
    slicer->filled.count = 0;
}

static int compare_by_scope(const void *left, const void *right)
{
    const struct counter *a = left;
    const struct counter *b = right;
    return a->scope_id != b->scope_id ? COMPARE(a->scope_id, b->scope_id) : COMPARE(a->series, b->series);
}

static void add_passes(struct slicer *slicer)
{
    const struct counters *counters = slicer->metrics->counters;
    for (uint32_t i = 0; counters_pass_count(counters) > 1 && i < counters->series.count; i++) {
        const struct counter_series *series = &counters->series.items[i];
        slicer_set(slicer, i, slicer->metrics->totals[i]);
        if (i + 1 < counters->series.count && series[1].pass == series->pass)
            continue;
        struct value label = text_value(document_text(slicer->view->document, "run %u", series->pass + 1));
        slicer_add(slicer, &label, 1, NAN);
    }
}

static void fill_scopes(struct view *view, struct table *table)
{
    struct slicer slicer = slicer_start(view, table, (struct column){"scope", "Scope", COLUMN_PLAIN});
    add_passes(&slicer);
    VEC(struct counter) sorted = {0};
    VEC_EACH(counter, &view->run->counters.totals)
        if (strcmp(counter->scope, SCOPE_COMMAND) != 0)
            vec_push(&sorted, *counter);
    vec_sort(&sorted, compare_by_scope);
    VEC_EACH(counter, &sorted) {
        slicer_set(&slicer, counter->series, counter->state == COUNT_MEASURED ? counter->value : NAN);
        struct value label = text_value(counter->scope);
        if (counter + 1 == sorted.items + sorted.count || counter[1].scope_id != counter->scope_id)
            slicer_add(&slicer, &label, 1, NAN);
    }
    vec_clear(&sorted);
    slicer_end(&slicer);
}

static bool has_scopes(const struct run *run)
{
    VEC_EACH(scope, &run->counters.scopes.strings)
        if (strcmp(*scope, SCOPE_COMMAND) != 0)
            return true;
    return counters_pass_count(&run->counters) > 1;
}

// clang-format off
#define FIGURE_COLUMNS {"event", "Event", COLUMN_PLAIN}, {"metric", "Metric", COLUMN_PLAIN}, {"value", "Value", COLUMN_PLAIN}
// clang-format on

const struct table_kind scopes_table = {"scopes",
                                        "Parts",
                                        (const struct column[]){{"scope", "Scope", COLUMN_PLAIN}, FIGURE_COLUMNS, {0}},
                                        .fill = fill_scopes,
                                        .applies = has_scopes,
                                        .is_for_whole_run = true};

static void fill_intervals(struct view *view, struct table *table)
{
    const struct counters *counters = &view->run->counters;
    struct slicer slicer = slicer_start(view, table, (struct column){"end_ns", "Until", COLUMN_PLAIN});
    VEC_EACH(reading, &counters->readings) {
        slicer_set(&slicer, reading->series, reading->value);
        const struct counter_interval *interval = &counters->intervals.items[reading->interval];
        if (reading + 1 == counters->readings.items + counters->readings.count ||
            reading[1].interval != reading->interval)
            slicer_add(&slicer,
                       (struct value[]){NANOSECONDS_VALUE(interval->start_ns), NANOSECONDS_VALUE(interval->end_ns)}, 2,
                       (double)(interval->end_ns - interval->start_ns));
    }
    slicer_end(&slicer);
}

static bool has_intervals(const struct run *run)
{
    return run->counters.readings.count;
}

const struct table_kind intervals_table = {
    "intervals",
    "Intervals",
    (const struct column[]){{"start_ns", "From", COLUMN_PLAIN}, {"end_ns", "Until", COLUMN_PLAIN}, FIGURE_COLUMNS, {0}},
    .fill = fill_intervals,
    .applies = has_intervals,
    .is_for_whole_run = true};
