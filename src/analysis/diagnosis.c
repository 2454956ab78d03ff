#include "analysis/diagnosis.h"

#include "base/whole.h"

#include <math.h>

enum {
    FINDINGS_BESIDE_PROFILE = 1, /* the gravest, in text, so that the report stays one screen */
    MOST_INPUTS = 3,             /* that a finding quotes */
};

static const double ROUGH_MISSED_SHARE = 0.9;

bool run_has_counters(const struct run *run)
{
    return run->counters.totals.count || run->counters.shares.count;
}

bool run_has_only_counters(const struct run *run)
{
    return run_has_counters(run) && !run_has_profile(run) && !run->duration_ns;
}

struct value metric_value(const char *kind, double value)
{
    bool is_share = strcmp(kind, "ratio") != 0 && strcmp(kind, "rate") != 0;
    return isnan(value) ? NULL_VALUE : (struct value){is_share ? VALUE_SHARE : VALUE_REAL, .real = value};
}

struct short_text metric_text(const char *kind, double value)
{
    struct short_text out;
    if (g_strcmp0(kind, "rate") == 0 || g_strcmp0(kind, "count") == 0)
        return text_with_commas(whole_part(value + 0.5));
    if (g_strcmp0(kind, "ratio") == 0)
        g_snprintf(out.text, sizeof out.text, "%.2f", value);
    else
        g_snprintf(out.text, sizeof out.text, "%.*f%%",
                   value == 0       ? 0
                   : value < 0.0005 ? 3
                   : value < 0.01   ? 2
                                    : 1,
                   100 * value);
    return out;
}

static bool is_time(const struct counter_series *series)
{
    return series->unit ? strcmp(series->unit, "ns") == 0
                        : g_str_has_suffix(series->event, "_time") && !strchr(series->event, ':');
}

struct value series_value(const struct counter_series *series, double value)
{
    if (isnan(value))
        return NULL_VALUE;
    bool is_whole = !series->unit || is_time(series) || g_ascii_strcasecmp(series->unit, "bytes") == 0;
    if (!is_whole || value >= 0x1p64)
        return REAL_VALUE(value);
    return is_time(series) ? NANOSECONDS_VALUE(whole_part(round(value))) : COUNT_VALUE(whole_part(round(value)));
}

struct short_text series_text(const struct counter_series *series, double value)
{
    struct value cell = series_value(series, value);
    return cell.kind == VALUE_NANOSECONDS ? text_duration(cell.number)
           : cell.kind == VALUE_COUNT     ? text_with_commas(cell.number)
                                          : metric_text("ratio", value);
}

const char *limits_text(struct document *document, const struct model_metric *metric, const struct limits *limits)
{
    double limit = isnan(limits->warning) ? limits->severe : limits->warning;
    const char *side = limits->is_low_bad ? "over" : "under";
    if (g_strcmp0(metric->kind, "rate") == 0)
        return document_text(document, "%s %s", side, metric_text("rate", limit).text);
    bool is_ratio = g_strcmp0(metric->kind, "ratio") == 0;
    return document_text(document, "%s %g%s", side, is_ratio ? limit : 100 * limit, is_ratio ? "" : "%");
}

static void add_worked_out_nodes(struct diagnosis *diagnosis, const char *parent, unsigned depth)
{
    struct metrics *metrics = diagnosis->metrics;
    VEC_EACH(metric, &metrics->model->metrics) {
        if (!metric_is_topdown(metric) || strcmp(metric->parent, parent ? parent : "") != 0)
            continue;
        const struct data_row *note = data_find(&metrics->model->table, "note", metric->id);
        double share = metrics_value(metrics, metric->id);
        vec_push(&diagnosis->tree, (struct topdown_node){metric->id, metric->title, metric->kind,
                                                         note ? note->fields[1] : NULL, parent, depth, share});
        size_t count = diagnosis->tree.count;
        add_worked_out_nodes(diagnosis, metric->id, depth + 1);
        diagnosis->tree.count -= isnan(share) && diagnosis->tree.count == count;
    }
}

static void add_given_nodes(struct diagnosis *diagnosis, uint32_t parent, unsigned depth)
{
    const struct counters *counters = diagnosis->metrics->counters;
    VEC_EACH(share, &counters->shares) {
        if (share->parent != parent)
            continue;
        vec_push(&diagnosis->tree,
                 (struct topdown_node){share->id, share->title, share->is_of_cycles ? "cycles" : NULL,
                                       .parent = parent == NO_ID ? NULL : counters->shares.items[parent].id,
                                       .depth = depth, .share = share->count ? share->sum / share->count : NAN});
        add_given_nodes(diagnosis, (uint32_t)(share - counters->shares.items), depth + 1);
    }
}

static const struct topdown_node *largest_child(const struct diagnosis *diagnosis, const char *id)
{
    const struct topdown_node *largest = NULL;
    VEC_EACH(node, &diagnosis->tree)
        if (g_strcmp0(node->parent, id) == 0 && node->share > (largest ? largest->share : 0))
            largest = node;
    return largest;
}

/* Follows the largest child down from `id`, and gives the advice of the deepest node that has some. */
static const char *follow_tree(const struct diagnosis *diagnosis, const char *id, GString *path)
{
    const struct data_row *advice = data_find(&diagnosis->thresholds, "advice", id);
    unsigned depth = 0;
    for (const struct topdown_node *node; (node = largest_child(diagnosis, id)) && (!depth || node->depth > depth);
         id = node->id) {
        const struct data_row *own = data_find(&diagnosis->thresholds, "advice", node->id);
        advice = own ? own : advice;
        g_string_append_printf(path, "%s%s %s", depth ? ", then " : "; mostly ", node->title,
                               metric_text(NULL, node->share).text);
        depth = node->depth;
    }
    return advice ? advice->fields[1] : NULL;
}

struct quoting {
    GString *text;
    unsigned count;
};

static void quote_input(const struct counter_series *series, double value, void *context)
{
    struct quoting *quoting = context;
    if (quoting->count++ < MOST_INPUTS)
        g_string_append_printf(quoting->text, "%s %s, ", series_text(series, value).text, series->event);
}

static const char *evidence_for(struct view *view, const struct model_metric *metric, struct metric_result result)
{
    struct diagnosis *diagnosis = view->diagnosis;
    g_autoptr(GString) text = g_string_new(NULL);
    struct quoting quoting = {text, 0};
    if (view->options->length == REPORT_FULL || !run_has_profile(view->run))
        metrics_each_input(diagnosis->metrics, metric, quote_input, &quoting);
    if (quoting.count > MOST_INPUTS)
        g_string_truncate(text, 0);
    if (g_str_has_suffix(metric->id, "_stall_share")) {
        double stalled = metrics_value(diagnosis->metrics, "stalled_slots");
        double least = metrics_value(diagnosis->metrics, "stalled_slots_at_least");
        if (!isnan(stalled) || !isnan(least))
            g_string_append_printf(text, "%s%s of all slots are stalled, ", isnan(stalled) ? "at least " : "",
                                   metric_text(NULL, isnan(stalled) ? least : stalled).text);
    }
    if (result.missed > 0)
        g_string_append_printf(text, "scaled from %s of the time, ", text_percent(1 - result.missed).text);
    if (text->len)
        text->str[text->len - 2] = ';';
    struct limits limits;
    thresholds_limits(&diagnosis->thresholds, metric->id, &limits);
    return document_text(view->document, "%shealthy is %s", text->str, limits_text(view->document, metric, &limits));
}

static bool is_share_of_cycles(const struct diagnosis *diagnosis, const char *id)
{
    VEC_EACH(node, &diagnosis->tree)
        if (strcmp(node->id, id) == 0)
            return g_strcmp0(node->base, "cycles") == 0;
    return false;
}

static void add_finding(struct view *view, const struct model_metric *metric, struct metric_result result,
                        enum severity severity)
{
    struct diagnosis *diagnosis = view->diagnosis;
    struct document *document = view->document;
    const struct data_row *row = data_find(&diagnosis->thresholds, "finding", metric->id);
    g_autoptr(GString) message = g_string_new(row ? row->fields[2] : metric->title ? metric->title : metric->id);
    if (!row)
        g_string_append(message, " is {}");
    g_string_replace(message, "{}", metric_text(metric->kind, result.value).text, 1);
    g_string_replace(message, "{base}", is_share_of_cycles(diagnosis, metric->id) ? "cycles" : "slots", 1);
    const char *advice = follow_tree(diagnosis, row && *row->fields[3] ? row->fields[3] : metric->id, message);
    document_add_finding(document, document_text(document, "%s", row ? row->fields[1] : metric->id), severity,
                         document_text(document, "%s", message->str), evidence_for(view, metric, result),
                         document_text(document, "%s", advice ? advice : "hotlens -- CMD shows where the time goes"));
}

/* Returns the number of metrics that were judged, and counts them by verdict. */
static unsigned judge(struct view *view, unsigned *tally)
{
    struct diagnosis *diagnosis = view->diagnosis;
    struct metrics *metrics = diagnosis->metrics;
    bool has_profile = run_has_profile(view->run);
    size_t room = has_profile && view->options->length != REPORT_FULL ? FINDINGS_BESIDE_PROFILE : SIZE_MAX;
    unsigned judged = 0;
    for (enum verdict wanted = VERDICT_SEVERE; wanted >= VERDICT_HEALTHY; wanted--) {
        VEC_EACH(metric, &metrics->model->metrics) {
            /* A profile says more about waiting and about the kernel. */
            if (!data_find(&diagnosis->thresholds, "check", metric->id) ||
                (has_profile && words_have("cpus_used system_share", metric->id)))
                continue;
            struct metric_result result = metrics_evaluate(metrics, metric, 0, metrics->totals);
            if (thresholds_judge(&diagnosis->thresholds, metrics, metric->id, result.value) != wanted ||
                (wanted == VERDICT_HEALTHY && words_have(metric->sets, "aside")))
                continue;
            judged++;
            tally[wanted]++;
            if (wanted != VERDICT_HEALTHY && room) {
                room--;
                add_finding(view, metric, result, wanted == VERDICT_SEVERE ? SEVERITY_SEVERE : SEVERITY_WARNING);
            }
        }
    }
    return judged;
}

static void append_figure(GString *line, double value, const char *text, const char *label)
{
    if (!isnan(value))
        g_string_append_printf(line, "%s%s %s", line->len ? ", " : "", text, label);
}

static void append_metric(GString *line, struct metrics *metrics, const char *name, const char *kind, const char *label)
{
    double value = metrics_value(metrics, name);
    append_figure(line, value, isnan(value) ? "" : metric_text(kind, value).text, label);
}

static void append_time(GString *line, struct metrics *metrics, const char *name, const char *label)
{
    double value = metrics_value(metrics, name);
    append_figure(line, value, isnan(value) ? "" : text_duration(whole_part(value)).text, label);
}

static void add_headline(struct document *document, const char *label, GString *line)
{
    if (line->len)
        vec_push(&document->headlines, (struct headline){label, document_text(document, "%s", line->str)});
    g_string_truncate(line, 0);
}

static void describe_counted_run(struct view *view, GString *line)
{
    struct metrics *metrics = view->diagnosis->metrics;
    const struct run *run = view->run;
    size_t passes = counters_pass_count(&run->counters);
    if (passes > 1)
        g_string_append_printf(line, "%zu runs taken together, the first of ", passes);
    else if (run->counters.repeats > 1)
        g_string_append_printf(line, "the mean of %u runs of ", run->counters.repeats);
    g_string_append(line, run->facts.command ? run->facts.command : run->facts.file);
    add_headline(view->document, "Counts", line);

    append_time(line, metrics, COUNTER_WALL_TIME, "wall");
    append_time(line, metrics, "cpu_time", "CPU");
    append_time(line, metrics, COUNTER_USER_TIME, "user");
    append_time(line, metrics, COUNTER_SYSTEM_TIME, "system");
    if (line->len && passes > 1)
        g_string_append(line, ", on average");
    if (run->facts.exit_status)
        g_string_append_printf(line, "; exit status %d", run->facts.exit_status);
    add_headline(view->document, "Time", line);

    if (strcmp(metrics->model->name, GENERIC_CPU) != 0)
        g_string_append_printf(line, "%s%s", metrics->model->title,
                               metrics->is_model_guessed ? ", going by the events" : "");
    if (line->len)
        append_metric(line, metrics, "slots_per_cycle", "rate", "slots a cycle");
    if (metrics->domains.count > 1)
        g_string_append_printf(line, "%sthe verdict is on the events of %s", line->len ? "; " : "",
                               *metrics->domains.items[0] ? metrics->domains.items[0] : "all levels");
    add_headline(view->document, "Core", line);
}

static void add_headlines(struct view *view)
{
    struct metrics *metrics = view->diagnosis->metrics;
    g_autoptr(GString) line = g_string_new(NULL);
    bool is_alone = run_has_only_counters(view->run);
    if (is_alone)
        describe_counted_run(view, line);
    if (!is_alone && view->options->is_filtered)
        return;
    double peak = metrics_value(metrics, COUNTER_PEAK_MEMORY);
    append_figure(line, peak, text_bytes(peak).text, "at peak");
    append_metric(line, metrics, "page_faults", "rate", "faults");
    append_metric(line, metrics, "context_switches", "rate", "switches");
    append_metric(line, metrics, "cpu_migrations", "rate", "migrations");
    if (!is_alone && view->run->counters.has_no_pmu)
        g_string_append(line, "; no PMU: try hotlens count");
    add_headline(view->document, "Usage", line);

    append_metric(line, metrics, "ipc", "ratio", "IPC");
    append_metric(line, metrics, "l1d_miss_rate", NULL, "L1D refills");
    append_metric(line, metrics, "mispredicts_per_instruction", NULL, "mispredictions");
    append_metric(line, metrics, "backend_stall_share", NULL, "of stalls in the backend");
    append_metric(line, metrics, "stalled_slots", NULL, "stalled");
    add_headline(view->document, "Health", line);
    bandwidth_describe(&view->diagnosis->bandwidth, line);
    add_headline(view->document, "Memory", line);
}

/* A task has no counter on the kind of core where it does not run, which says nothing of the verdict's counts. */
static bool is_of_other_core(const struct metrics *metrics, const struct series_total *series)
{
    const char *judged = metrics->domains.items[0];
    return series->domain && series->pmu && g_ascii_isalpha(*judged) && !g_str_has_prefix(judged, series->pmu);
}

static void check_counting(struct view *view)
{
    const struct metrics *metrics = view->diagnosis->metrics;
    const struct counter_series *all = metrics->counters->series.items;
    size_t worst = 0;
    double missed = 0;
    size_t unscheduled = SIZE_MAX;
    for (size_t i = 0; i < metrics->counters->series.count; i++) {
        const struct series_total *series = &metrics->series[i];
        if (is_of_other_core(metrics, series))
            continue;
        if (series->state == COUNT_MEASURED && series->missed > missed) {
            worst = i;
            missed = series->missed;
        }
        unscheduled = series->state == COUNT_NOT_COUNTED && series->domain ? MIN(unscheduled, i) : unscheduled;
    }
    struct document *document = view->document;
    if (missed > 0)
        document_add_finding(
            document, "multiplexed", missed > ROUGH_MISSED_SHARE ? SEVERITY_WARNING : SEVERITY_INFO,
            "Some counts are estimates, scaled up from the time that they had a counter",
            document_text(document, "%s had one for %s", all[worst].event, text_percent(1 - missed).text),
            "for exact counts, take one -M set in each run");
    if (unscheduled != SIZE_MAX)
        document_add_finding(document, "not_counted", SEVERITY_INFO,
                             document_text(document, "%s never got a counter", all[unscheduled].event),
                             "the run was too short for its turn, or its group needs a counter that is taken",
                             "run longer, count fewer events, or sudo sysctl kernel.nmi_watchdog=0");
}

static void check_model(struct view *view)
{
    struct metrics *metrics = view->diagnosis->metrics;
    bool lacks_width =
        !isnan(metrics_value(metrics, "needs_width")) && isnan(metrics_value(metrics, "slots_per_cycle"));
    bool has_raw_event = false;
    for (size_t i = 0; metrics->is_model_guessed && i < metrics->counters->series.count; i++) {
        const char *key = metrics->series[i].key;
        has_raw_event |= key && *key == 'r' && strspn(key + 1, G_CSET_DIGITS "abcdef") == strlen(key + 1);
    }
    if (lacks_width || has_raw_event)
        document_add_finding(view->document, "unknown_cpu", SEVERITY_INFO,
                             "The counts do not say which core they are of",
                             lacks_width ? "top-down needs its slots a cycle" : "raw event codes differ between cores",
                             "add --cpu MODEL or --slots N, or the machine's /proc/cpuinfo as another file");
}

static void add_verdict(struct view *view, unsigned judged, const unsigned *tally)
{
    struct document *document = view->document;
    const char *verdict = !judged                  ? NULL
                          : tally[VERDICT_SEVERE]  ? "severe"
                          : tally[VERDICT_WARNING] ? "warning"
                                                   : "healthy";
    document_add_fact(document, "verdict", text_value(verdict));
    document_add_fact(document, "core", text_value(view->diagnosis->metrics->model->name));
    if (verdict && run_has_only_counters(view->run))
        vec_push(&document->headlines,
                 (struct headline){"Verdict", document_text(document, "%s: %u of %u checks pass", verdict,
                                                            tally[VERDICT_HEALTHY], judged)});
}

void diagnosis_examine(struct view *view)
{
    struct diagnosis *diagnosis = view->diagnosis = g_new0(struct diagnosis, 1);
    diagnosis->metrics = metrics_new(&view->run->counters, view->options);
    if (!run_has_counters(view->run))
        return;
    thresholds_load(&diagnosis->thresholds, "thresholds", view->options->thresholds);
    add_given_nodes(diagnosis, NO_ID, 0);
    if (!diagnosis->tree.count)
        add_worked_out_nodes(diagnosis, NULL, 0);
    bandwidth_measure(diagnosis->metrics, &diagnosis->bandwidth);
    add_headlines(view);
    bool is_alone = run_has_only_counters(view->run);
    if (!is_alone && view->options->is_filtered)
        return;
    unsigned tally[VERDICT_SEVERE + 1] = {0};
    add_verdict(view, judge(view, tally), tally);
    if (is_alone) {
        check_counting(view);
        check_model(view);
    }
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    if (!diagnosis)
        return;
    metrics_free(diagnosis->metrics);
    data_table_clear(&diagnosis->thresholds);
    bandwidth_clear(&diagnosis->bandwidth);
    vec_clear(&diagnosis->tree);
    g_free(diagnosis);
}
