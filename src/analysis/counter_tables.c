#include "analysis/counter_tables.h"

#include "analysis/diagnosis.h"
#include "base/whole.h"

#include <math.h>

static bool is_text(const struct view *view)
{
    return view->options->length != REPORT_FULL;
}

static struct value real_or_null(double value)
{
    return isnan(value) ? NULL_VALUE : REAL_VALUE(value);
}

static struct value share_or_null(double share)
{
    return isnan(share) ? NULL_VALUE : (struct value){VALUE_SHARE, .real = share};
}

/* Text leaves the column out unless something was scaled. */
static struct value running_share(const struct view *view, double missed)
{
    return share_or_null(is_text(view) && missed == 0 ? NAN : 1 - missed);
}

static void fill_counters(struct view *view, struct table *table)
{
    const struct metrics *metrics = view->diagnosis->metrics;
    const struct counters *counters = metrics->counters;
    bool has_passes = counters_pass_count(counters) > 1;
    for (size_t i = 0; i < counters->series.count; i++) {
        const struct counter_series *series = &counters->series.items[i];
        const struct series_total *total = &metrics->series[i];
        static const char *const states[] = {"not supported", "not counted", "measured"};
        const char *state = total->state == COUNT_MEASURED && total->missed > 0 ? "scaled" : states[total->state];
        struct value value = series_value(series, metrics->totals[i]);
        const char *title =
            series->pass < counters->pass_titles.count ? counters->pass_titles.items[series->pass] : NULL;
        const char *pass = !has_passes ? NULL
                                       : document_text(view->document, "run %u%s%s", series->pass + 1,
                                                       title ? ", " : "", title ? title : "");
        bool is_plain = is_text(view) && value.kind == VALUE_NANOSECONDS;
        if (view_has_room(view, table))
            table_add_row(table, text_value(series->event), value,
                          text_value(is_plain                          ? NULL
                                     : value.kind == VALUE_NANOSECONDS ? "ns"
                                                                       : series->unit),
                          share_or_null(total->spread > 0 || counters->repeats > 1 ? total->spread : NAN),
                          total->state == COUNT_MEASURED ? running_share(view, total->missed) : NULL_VALUE,
                          text_value(is_text(view) && state == states[COUNT_MEASURED] ? NULL : state),
                          series->group ? INTEGER_VALUE(series->group) : NULL_VALUE, text_value(pass),
                          text_value(SCOPE_COMMAND));
    }
}

const struct table_kind counters_table = {"counters",
                                          "Counters",
                                          (const struct column[]){{"event", "Event", COLUMN_PLAIN},
                                                                  {"value", "Value", COLUMN_PLAIN},
                                                                  {"unit", "Unit", COLUMN_PLAIN},
                                                                  {"spread", "+/-", COLUMN_PLAIN},
                                                                  {"running", "Counted for", COLUMN_PLAIN},
                                                                  {"status", "Status", COLUMN_PLAIN},
                                                                  {"group", NULL, COLUMN_PLAIN},
                                                                  {"run", NULL, COLUMN_GROUP},
                                                                  {"scope", NULL, COLUMN_PLAIN},
                                                                  {0}},
                                          .fill = fill_counters,
                                          .applies = run_has_counters,
                                          .is_for_whole_run = true};

static void add_metric_row(struct view *view, struct table *table, const struct model_metric *metric, size_t domain)
{
    static const char *const verdicts[] = {NULL, "healthy", "warning", "severe"};
    struct diagnosis *diagnosis = view->diagnosis;
    struct metrics *metrics = diagnosis->metrics;
    struct metric_result result = metrics_evaluate(metrics, metric, domain, metrics->totals);
    bool is_bound_only = strcmp(metric->id, "stalled_slots_at_least") == 0;
    if (isnan(result.value) || (domain && !result.uses_hardware) ||
        (is_bound_only && !isnan(metrics_value(metrics, "stalled_slots"))))
        return;
    enum verdict verdict =
        domain ? VERDICT_NONE : thresholds_judge(&diagnosis->thresholds, metrics, metric->id, result.value);
    bool is_elsewhere = (metric_is_topdown(metric) && !domain) || words_have(metric->sets, "aside");
    bool is_dull = !verdict && !result.uses_hardware && strcmp(metric->id, "cpus_used") != 0;
    if ((is_text(view) && (is_elsewhere || is_dull)) || !view_has_room(view, table))
        return;
    struct limits limits;
    bool has_limits = verdict && thresholds_limits(&diagnosis->thresholds, metric->id, &limits);
    const char *shown = document_text(view->document, "%9s", metric_text(metric->kind, result.value).text);
    bool names_domain = metrics->domains.count > 1 && result.uses_hardware;
    table_add_row(
        table, text_value(metric->id), text_value(metric->title),
        is_text(view) ? text_value(shown) : metric_value(metric->kind, result.value), text_value(verdicts[verdict]),
        text_value(has_limits ? limits_text(view->document, metric, &limits) : NULL),
        running_share(view, result.missed),
        text_value(names_domain ? document_text(view->document, "%s", metrics->domains.items[domain]) : NULL));
}

static void add_machine_metric(struct view *view, struct table *table, const char *id, const char *title, double value)
{
    if (!isnan(value) && !is_text(view) && view_has_room(view, table))
        table_add_row(table, text_value(id), text_value(title), REAL_VALUE(value), NULL_VALUE, NULL_VALUE, NULL_VALUE,
                      text_value("machine"));
}

static void fill_metrics(struct view *view, struct table *table)
{
    const struct metrics *metrics = view->diagnosis->metrics;
    for (size_t domain = 0; domain < metrics->domains.count; domain++)
        VEC_EACH(metric, &metrics->model->metrics)
            if (metric->kind)
                add_metric_row(view, table, metric, domain);
    const struct bandwidth *bandwidth = &view->diagnosis->bandwidth;
    if (bandwidth->memory.count) {
        add_machine_metric(view, table, "memory_read_gb_per_s", "Memory reads, GB/s",
                           bandwidth->memory.items->rates[0] / 1e9);
        add_machine_metric(view, table, "memory_write_gb_per_s", "Memory writes, GB/s",
                           bandwidth->memory.items->rates[1] / 1e9);
    }
    if (bandwidth->cache.count)
        add_machine_metric(view, table, "l3_hit_rate", "L3 hits / accesses", uncore_hit_rate(bandwidth->cache.items));
}

const struct table_kind metrics_table = {"metrics",
                                         "Metrics",
                                         (const struct column[]){{"metric", NULL, COLUMN_PLAIN},
                                                                 {"title", "Metric", COLUMN_PLAIN},
                                                                 {"value", "    Value", COLUMN_PLAIN},
                                                                 {"verdict", "Verdict", COLUMN_PLAIN},
                                                                 {"healthy", "Healthy", COLUMN_OPTIONAL},
                                                                 {"running", "Counted for", COLUMN_PLAIN},
                                                                 {"scope", "Of", COLUMN_PLAIN},
                                                                 {0}},
                                         .fill = fill_metrics,
                                         .applies = run_has_counters,
                                         .is_for_whole_run = true};

static void fill_topdown(struct view *view, struct table *table)
{
    table->indents_only_children = true;
    VEC_EACH(node, &view->diagnosis->tree)
        if (view_has_room(view, table))
            table_add_row(table, share_or_null(node->share), text_value(node->base), INTEGER_VALUE(node->depth),
                          text_value(node->title), text_value(node->id), text_value(node->parent),
                          text_value(node->note));
}

const struct table_kind topdown_table = {"topdown",
                                         "Top-down",
                                         (const struct column[]){{"share", "Share", COLUMN_BAR},
                                                                 {"of", "Of", COLUMN_PLAIN},
                                                                 {"depth", NULL, COLUMN_INDENT},
                                                                 {"title", "Where the slots go", COLUMN_NAME},
                                                                 {"metric", NULL, COLUMN_PLAIN},
                                                                 {"parent", NULL, COLUMN_PLAIN},
                                                                 {"note", "Note", COLUMN_PLAIN},
                                                                 {0}},
                                         .fill = fill_topdown,
                                         .applies = run_has_counters,
                                         .is_for_whole_run = true};

static struct value amount(double value)
{
    return isnan(value) ? NULL_VALUE : COUNT_VALUE(whole_part(value + 0.5));
}

/* The rows outlive the diagnosis. */
static struct value kept(struct view *view, const char *text)
{
    return text_value(text ? document_text(view->document, "%s", text) : NULL);
}

#define UNCORE_CELLS(view, row, unit_level)                                                               \
    text_value(strcmp((row)->level, "unit") == 0 ? (unit_level) : (row)->level), kept(view, (row)->name), \
        kept(view, (row)->die), COUNT_VALUE((row)->unit_count)

static void fill_bandwidth(struct view *view, struct table *table)
{
    VEC_EACH(row, &view->diagnosis->bandwidth.memory)
        if (view_has_room(view, table))
            table_add_row(table, UNCORE_CELLS(view, row, "channel"), real_or_null(row->rates[0] / 1e9),
                          real_or_null(row->rates[1] / 1e9), amount(row->amounts[0]), amount(row->amounts[1]));
}

const struct table_kind bandwidth_table = {"bandwidth",
                                           "Memory bandwidth, machine-wide",
                                           (const struct column[]){{"level", "Level", COLUMN_PLAIN},
                                                                   {"name", "Name", COLUMN_PLAIN},
                                                                   {"die", NULL, COLUMN_PLAIN},
                                                                   {"units", "Units", COLUMN_PLAIN},
                                                                   {"read_gb_per_s", "Read GB/s", COLUMN_PLAIN},
                                                                   {"write_gb_per_s", "Write GB/s", COLUMN_PLAIN},
                                                                   {"read_bytes", NULL, COLUMN_PLAIN},
                                                                   {"write_bytes", NULL, COLUMN_PLAIN},
                                                                   {0}},
                                           .fill = fill_bandwidth,
                                           .applies = run_has_only_counters,
                                           .is_for_whole_run = true};

static void fill_l3_hits(struct view *view, struct table *table)
{
    VEC_EACH(row, &view->diagnosis->bandwidth.cache)
        if (view_has_room(view, table))
            table_add_row(table, UNCORE_CELLS(view, row, "slice"), share_or_null(uncore_hit_rate(row)),
                          amount(row->amounts[0]), amount(row->amounts[1]));
}

const struct table_kind l3_hits_table = {"l3_hits",
                                         "L3 hits, machine-wide",
                                         (const struct column[]){{"level", "Level", COLUMN_PLAIN},
                                                                 {"name", "Name", COLUMN_PLAIN},
                                                                 {"die", NULL, COLUMN_PLAIN},
                                                                 {"units", "Units", COLUMN_PLAIN},
                                                                 {"hit_rate", "Hit rate", COLUMN_PLAIN},
                                                                 {"hits", "Hits", COLUMN_OPTIONAL},
                                                                 {"accesses", "Accesses", COLUMN_OPTIONAL},
                                                                 {0}},
                                         .fill = fill_l3_hits,
                                         .applies = run_has_only_counters,
                                         .is_for_whole_run = true};
