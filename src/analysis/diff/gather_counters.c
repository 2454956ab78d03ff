/* The figures of counters, and the metrics that are worked out from them. */
#include "analysis/diagnosis.h"
#include "analysis/diff/comparison.h"
#include "analysis/exact_summary.h"
#include "base/clock.h"

#include <math.h>

static const double TIME_SLICE_NS = 4 * NS_PER_MS;
static const double MEMORY_STEP = 128 << 10; /* the kernel sums resident pages in batches */

static const struct summary_metric {
    const char *id;
    enum value_kind unit;
    enum sense sense;
} summary_metrics[] = {
    {"branch_miss_rate", VALUE_SHARE, MORE_IS_WORSE}, /* first: exact counts have it too */
    {"ipc", VALUE_REAL, MORE_IS_BETTER},
    {"frontend_bound", VALUE_SHARE, MORE_IS_WORSE},
    {"frontend_stall_cycles", VALUE_SHARE, MORE_IS_WORSE},
    /* These rise when anything else is cured. */
    {"backend_bound", VALUE_SHARE, MORE_IS_NEITHER},
    {"bad_speculation", VALUE_SHARE, MORE_IS_NEITHER},
    {"retiring", VALUE_SHARE, MORE_IS_NEITHER},
};

static bool is_one_of(const char *event, const char *const *names)
{
    return filter_takes_event(&(struct sample_filter){.events = (char **)names}, event);
}

static struct measure measure_of(const struct gatherer *gatherer, const struct counter_series *series)
{
    static const char *const erratic[] = {COUNTER_WALL_TIME, COUNTER_SYSTEM_TIME, "context-switches", "cs",
                                          "cpu-migrations",  "migrations",        "major-faults",     NULL};
    static const char *const costs[] = {"task-clock", "cpu-clock", "cycles", "instructions", NULL};
    const struct sample_filter *filter = gatherer->comparison->options->filter;
    bool is_main = filter->events || strcmp(series->event, COUNTER_WALL_TIME) == 0 ||
                   (!run_has_profile(gatherer->view.run) && is_one_of(series->event, costs));
    bool is_erratic = is_one_of(series->event, erratic) || strstr(series->event, "switches");
    bool is_repeatable = is_one_of(series->event, (const char *const[]){"instructions", "branches", NULL}) &&
                         !gatherer->view.run->counters.takes_whole_cpus;
    enum value_kind unit = series_value(series, 0).kind;
    return (struct measure){SUBJECT_TOTAL,
                            series->event,
                            unit,
                            .steadiness = is_erratic      ? ERRATIC
                                          : is_repeatable ? REPEATABLE
                                                          : STEADY,
                            .jitter = unit == VALUE_NANOSECONDS ? TIME_SLICE_NS
                                      : is_erratic              ? 10
                                                                : 0,
                            .is_level = strcmp(series->event, COUNTER_PEAK_MEMORY) == 0,
                            .is_main = is_main};
}

static double grain_of(const struct counter_series *series, enum value_kind unit)
{
    /* CPU time is split between these two by the timer's tick. */
    if (strcmp(series->event, COUNTER_USER_TIME) == 0 || strcmp(series->event, COUNTER_SYSTEM_TIME) == 0)
        return TIME_SLICE_NS;
    return strcmp(series->event, COUNTER_PEAK_MEMORY) == 0 ? MEMORY_STEP : unit == VALUE_REAL ? 0 : 1;
}

/* The standard error of a mean of repeats, as a share of it. Files round it to a hundredth of a percent. */
static double spread_of(const struct metrics *metrics, const struct counter_series *series)
{
    double spread = metrics->series[series - metrics->counters->series.items].spread;
    return metrics->counters->repeats > 1 ? MAX(spread, 0.00005) : 0;
}

struct spread_sum {
    const struct metrics *metrics;
    double sum;
};

static void add_spread(const struct counter_series *series, G_GNUC_UNUSED double value, void *context)
{
    struct spread_sum *spreads = context;
    spreads->sum += spread_of(spreads->metrics, series);
}

static struct measure metric_measure(const struct summary_metric *metric, enum steadiness steadiness)
{
    return (struct measure){SUBJECT_METRIC, metric->id, metric->unit, metric->sense, steadiness, .is_level = true};
}

/* A ratio's relative error is at most the sum of its inputs'. */
static void gather_metric(struct gatherer *gatherer, struct metrics *metrics, const struct summary_metric *metric)
{
    double value = metrics_value(metrics, metric->id);
    if (!isfinite(value))
        return;
    const struct model_metric *formula = cpu_model_metric(metrics->model, metric->id);
    struct spread_sum spreads = {metrics, 0};
    if (formula && metric->sense != MORE_IS_NEITHER)
        metrics_each_input(metrics, formula, add_spread, &spreads);
    gather_total(gatherer, metric_measure(metric, STEADY), (struct reading){.standard_error = spreads.sum * value},
                 value);
}

void gather_counters(struct gatherer *gatherer)
{
    const struct diff_options *options = gatherer->comparison->options;
    const struct run *run = gatherer->view.run;
    double simulated = exact_branch_miss_rate(&run->profile);
    if (!isnan(simulated))
        gather_total(gatherer, metric_measure(&summary_metrics[0], EXACT), (struct reading){0}, simulated);
    /* The trace of a command lasts as long as that ran. */
    if (run->facts.has_exit_status && run->duration_ns && !run_has_counters(run) && !options->filter->events &&
        !options->filter->from_ns && !options->filter->until_ns)
        gather_total(gatherer, measure_of(gatherer, &(struct counter_series){COUNTER_WALL_TIME, .unit = "ns"}),
                     (struct reading){.grain = 1}, (double)run->duration_ns);
    /* Counters cover the whole run, whatever part of the samples was chosen. */
    if (!run_has_counters(run) || filter_narrows_run(options->filter))
        return;
    struct metrics *metrics = metrics_new(&run->counters, options->report);
    for (size_t i = 0; i < run->counters.series.count; i++) {
        const struct counter_series *series = &run->counters.series.items[i];
        if (isnan(metrics->totals[i]) || !filter_takes_event(options->filter, series->event))
            continue;
        struct measure measure = measure_of(gatherer, series);
        struct reading reading = {.grain = grain_of(series, measure.unit),
                                  .standard_error = spread_of(metrics, series) * metrics->totals[i]};
        gather_total(gatherer, measure, reading, metrics->totals[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(summary_metrics); i++)
        gather_metric(gatherer, metrics, &summary_metrics[i]);
    metrics_free(metrics);
}
