#include "analysis/region_findings.h"

#include "analysis/diagnosis.h"
#include "analysis/region_metrics.h"
#include "analysis/thresholds.h"
#include "base/text.h"
#include "base/whole.h"

#include <math.h>

static const double LEAST_JUDGED_SHARE = 0.02; /* of the costliest region's cycles */
static const double NOTABLE_ROUNDING = 0.01;
static const double NOTABLE_SPREAD = 1.1;

enum {
    MOST_OTHERS_NAMED = 3
};

struct check {
    const struct model_metric *metric;
    struct limits limits;
};

static enum verdict judge(const struct check *check, const region_views *regions, const struct region_view *region)
{
    const char *id = check->metric->id;
    if (region->cycles < regions->items[0].cycles * LEAST_JUDGED_SHARE ||
        region_metric_value(region, SCOPE_ALL_CORES, id).kind == VALUE_NULL)
        return VERDICT_NONE;
    return limits_judge(&check->limits, region_metric(region, SCOPE_ALL_CORES, id));
}

static void describe_cores(GString *text, const struct region_view *region)
{
    core_ranking cores;
    size_t count = region_rank_cores(region, cores);
    size_t idle = 0;
    for (size_t i = 0; i < count; i++)
        idle += !cores[i].cycles;
    if (count)
        g_string_append_printf(text, "; the slowest is core %u", cores[0].core);
    if (idle)
        g_string_append_printf(text, ", and %zu of %d never ran it", idle, HL_SW_CORES);
}

static void describe_stalls(GString *text, const struct region_view *region)
{
    const char *largest = NULL;
    double most = 0;
    VEC_EACH(metric, &sunway_model()->metrics) {
        bool is_stall = metric->kind && words_have(metric->sets, "stalls");
        double share = is_stall ? region_metric(region, SCOPE_ALL_CORES, metric->id) : 0;
        if (share > most && share <= 1) {
            largest = metric->id;
            most = share;
        }
    }
    if (largest)
        g_string_append_printf(text, "; of the stalls counted, %s is the largest at %s", largest,
                               text_percent(most).text);
}

static void name_others(GString *text, const region_views *regions, const struct region_view *worst,
                        const struct check *check)
{
    size_t count = 0;
    VEC_EACH(region, regions)
        if (region != worst && judge(check, regions, region) >= VERDICT_WARNING && count++ < MOST_OTHERS_NAMED)
            g_string_append_printf(text, "%s%s", count == 1 ? "; also in " : ", ", region->label);
    if (count > MOST_OTHERS_NAMED)
        g_string_append_printf(text, " and %zu more", count - MOST_OTHERS_NAMED);
}

/* One finding, about the costliest of the regions that fare worst. */
static void apply_check(struct document *document, const region_views *regions, const struct check *check)
{
    const struct region_view *worst = NULL;
    enum verdict verdict = VERDICT_HEALTHY;
    VEC_EACH(region, regions) {
        enum verdict own = judge(check, regions, region);
        worst = own > verdict ? region : worst;
        verdict = MAX(verdict, own);
    }
    if (!worst)
        return;
    const struct model_metric *metric = check->metric;
    /* A user may set limits for a metric that has no words of its own. */
    const struct data_row *words = data_find(&sunway_model()->table, "finding", metric->id);
    const struct data_row *advice = data_find(&sunway_model()->table, "advice", metric->id);
    g_autoptr(GString) message = g_string_new(worst->label);
    g_autoptr(GString) text = g_string_new(words ? words->fields[2] : document_text(document, "%s: {}", metric->title));
    g_string_replace(text, "{}", metric_text(metric->kind, region_metric(worst, SCOPE_ALL_CORES, metric->id)).text, 1);
    g_string_append_printf(message, ": %s", text->str);

    bool is_severe = verdict == VERDICT_SEVERE;
    g_string_printf(text, "the %s limit for %s is %s", is_severe ? "severe" : "warning", metric->id,
                    metric_text(metric->kind, is_severe ? check->limits.severe : check->limits.warning).text);
    if (strcmp(metric->id, "imbalance") == 0)
        describe_cores(text, worst);
    else if (strcmp(metric->id, "ipc") == 0)
        describe_stalls(text, worst);
    name_others(text, regions, worst, check);
    document_add_finding(document, words ? words->fields[1] : metric->id,
                         is_severe ? SEVERITY_SEVERE : SEVERITY_WARNING, document_text(document, "%s", message->str),
                         document_text(document, "%s", text->str), advice ? advice->fields[1] : NULL);
}

/* Each of these gives what is doubtful about a region's figures, or NULL. */

static const char *impossible_share(struct document *document, const struct region_view *region)
{
    VEC_EACH(metric, &sunway_model()->metrics) {
        double value = g_strcmp0(metric->kind, "share") == 0 ? region_metric(region, SCOPE_ALL_CORES, metric->id) : 0;
        if (value < 0 || value > 1)
            return document_text(document, "%s would be %.0f%%, and is left out", metric->id, 100 * value);
    }
    return NULL;
}

static const char *differing_runs(struct document *document, const struct region_view *region)
{
    double least = NAN;
    double most = NAN;
    VEC_EACH(pass, &region->passes) {
        least = fmin(least, (*pass)->least_cycles);
        most = fmax(most, (*pass)->most_cycles);
    }
    return most > least * NOTABLE_SPREAD ? document_text(document, "Its reports range from %s to %s cycles a core",
                                                         text_with_commas(whole_part(least / HL_SW_CORES)).text,
                                                         text_with_commas(whole_part(most / HL_SW_CORES)).text)
                                         : NULL;
}

static const char *wrapped_details(G_GNUC_UNUSED struct document *document, const struct region_view *region)
{
    return region->has_wrapped_pass ? "Its details are left out" : NULL;
}

static const char *unchecked_details(G_GNUC_UNUSED struct document *document, const struct region_view *region)
{
    bool may_be_wrapped = false;
    VEC_EACH(pass, &region->region->passes) {
        if (!pass->has_cores)
            return NULL;
        may_be_wrapped |= pass->may_be_wrapped;
    }
    return may_be_wrapped ? "Its counts are right only if none passed 2^32" : NULL;
}

static const char *rounded_counts(struct document *document, const struct region_view *region)
{
    double rounding = 0;
    VEC_EACH(pass, &region->passes)
        rounding = MAX(rounding, (*pass)->rounding);
    return rounding > NOTABLE_ROUNDING
               ? document_text(document, "Its counts may be off by %s", text_percent(rounding).text)
               : NULL;
}

static const char *partial_flops(G_GNUC_UNUSED struct document *document, const struct region_view *region)
{
    return !isnan(region_metric(region, SCOPE_ALL_CORES, "flops")) &&
                   isnan(region_metric(region, SCOPE_ALL_CORES, "slow_flops"))
               ? "Its flops leave out divisions and square roots"
               : NULL;
}

static const char *missing_cycles(G_GNUC_UNUSED struct document *document, const struct region_view *region)
{
    VEC_EACH(pass, &region->passes)
        if (isnan((*pass)->most_cycles))
            return "A report gives no cycles, so no rates follow from it";
    return NULL;
}

static const char *later_chip(G_GNUC_UNUSED struct document *document, const struct region_view *region)
{
    return region->region->is_of_later_chip ? "Only its counts and its imbalance are shown" : NULL;
}

static const struct doubt {
    const char *id;
    enum severity severity;
    const char *(*about)(struct document *document, const struct region_view *region);
    const char *evidence, *advice;
} doubts[] = {
    {"sunway_impossible", SEVERITY_WARNING, impossible_share, "a part cannot exceed its whole",
     "check that the events are the ones named, and that each start has a stop"},
    {"sunway_runs_differ", SEVERITY_WARNING, differing_runs, "counts and times are means; rates use each run's cycles",
     "give every run the same input, and report once at its end"},
    {"sunway_wrapped", SEVERITY_WARNING, wrapped_details, "lwpf2 prints 32 bits of them, and the summary has more",
     "measure a shorter run, or use hotlens_sunway.h"},
    {"sunway_may_wrap", SEVERITY_INFO, unchecked_details, "lwpf2's details have 32 bits, which cycles fill in 3 s",
     "print the summary too, and they are checked against it"},
    {"sunway_rounded", SEVERITY_INFO, rounded_counts, "the summary has few digits",
     "print the details, or use hotlens_sunway.h"},
    {"sunway_partial_flops", SEVERITY_INFO, partial_flops, "PC1_CNT_DIV_SQRT was not counted",
     "hotlens events --cpu " SUNWAY_MODEL " --plan flops"},
    {"sunway_no_cycles", SEVERITY_INFO, missing_cycles, "they were not counted, or are below the report's unit",
     "enable the cycle counter, or use hotlens_sunway.h"},
    {"sunway_later_chip", SEVERITY_INFO, later_chip, "the events are not those of the SW26010",
     "give --sunway-clock to see times"},
};

static void raise_doubt(struct document *document, const region_views *regions, const struct doubt *doubt)
{
    const struct region_view *first = NULL;
    const char *message = NULL;
    size_t others = 0;
    VEC_EACH(region, regions) {
        const char *own = doubt->about(document, region);
        others += own && first;
        if (own && !first) {
            first = region;
            message = own;
        }
    }
    if (first)
        document_add_finding(document, doubt->id, doubt->severity,
                             document_text(document, "%s: %s", first->label, message),
                             others ? document_text(document, "%s; also in %zu other region%s", doubt->evidence, others,
                                                    others > 1 ? "s" : "")
                                    : doubt->evidence,
                             doubt->advice);
}

static void describe_chip(struct document *document, const region_views *regions)
{
    const struct region_view *costliest = regions->items;
    double clock_hz = region_metric(costliest, SCOPE_ALL_CORES, "clock_hz");
    document_add_fact(document, "clock_hz", rounded_count(clock_hz));
    document_add_fact(document, "gld_latency", rounded_count(region_metric(costliest, SCOPE_ALL_CORES, "gld_latency")));
    const char *clock = isnan(clock_hz) ? "" : document_text(document, ", taken to run at %g GHz", clock_hz / 1e9);
    const char *chip = costliest->region->is_of_later_chip ? "a later Sunway chip" : sunway_model()->title;
    vec_push(&document->headlines,
             (struct headline){"Chip", document_text(document, "%s%s; figures are for one group of %d cores", chip,
                                                     clock, HL_SW_CORES)});
}

void regions_examine(struct view *view)
{
    g_auto(region_views) regions = region_views_make(view);
    if (!regions.count)
        return;
    describe_chip(view->document, &regions);
    for (size_t i = 0; i < G_N_ELEMENTS(doubts); i++)
        raise_doubt(view->document, &regions, &doubts[i]);
    struct data_table thresholds = {0};
    thresholds_load(&thresholds, "sunway", view->options->thresholds);
    VEC_EACH(metric, &sunway_model()->metrics) {
        struct check check = {.metric = metric};
        if (metric->kind && thresholds_limits(&thresholds, metric->id, &check.limits))
            apply_check(view->document, &regions, &check);
    }
    data_table_clear(&thresholds);
}
