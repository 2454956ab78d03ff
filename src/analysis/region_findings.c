#include "analysis/region_findings.h"

#include "analysis/region_metrics.h"
#include "base/text.h"

#include <math.h>

static const double LEAST_JUDGED_SHARE = 0.02; /* of the costliest region's cycles */
static const double NOTABLE_ROUNDING = 0.01;
static const double NOTABLE_SPREAD = 1.1;

enum {
    MOST_OTHERS_NAMED = 3
};

enum check_field {
    CHECK_METRIC,
    CHECK_FINDING,
    CHECK_DIRECTION,
    CHECK_WARNING,
    CHECK_SEVERE,
    CHECK_MESSAGE,
    CHECK_ADVICE,
};

static bool is_judged(const region_views *regions, const struct region_view *region)
{
    return !(region->cycles < regions->items[0].cycles * LEAST_JUDGED_SHARE);
}

static bool crosses(const struct data_row *check, enum check_field limit, double value)
{
    double bound = *check->fields[limit] ? g_ascii_strtod(check->fields[limit], NULL) : NAN;
    return strcmp(check->fields[CHECK_DIRECTION], "over") == 0 ? value > bound : value < bound;
}

/* SEVERITY_INFO if all is well, or it was not measured. */
static enum severity judge(const struct data_row *check, const struct region_view *region)
{
    struct value value = region_metric_value(region, SCOPE_ALL_CORES, check->fields[CHECK_METRIC]);
    return value.kind == VALUE_NULL                    ? SEVERITY_INFO
           : crosses(check, CHECK_SEVERE, value.real)  ? SEVERITY_SEVERE
           : crosses(check, CHECK_WARNING, value.real) ? SEVERITY_WARNING
                                                       : SEVERITY_INFO;
}

static const char *figure(struct document *document, const char *metric, double value)
{
    bool is_share = strcmp(cpu_model_metric(sunway_model(), metric)->kind, "share") == 0;
    return is_share ? document_text(document, "%s", text_percent(value).text) : document_text(document, "%.2f", value);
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
                        const struct data_row *check)
{
    size_t count = 0;
    VEC_EACH(region, regions)
        if (region != worst && is_judged(regions, region) && judge(check, region) && count++ < MOST_OTHERS_NAMED)
            g_string_append_printf(text, "%s%s", count == 1 ? "; also in " : ", ", region->label);
    if (count > MOST_OTHERS_NAMED)
        g_string_append_printf(text, " and %zu more", count - MOST_OTHERS_NAMED);
}

/* One finding, about the costliest of the regions that fare worst. */
static void apply_check(struct document *document, const region_views *regions, const struct data_row *check)
{
    const struct region_view *worst = NULL;
    enum severity severity = SEVERITY_INFO;
    VEC_EACH(region, regions) {
        enum severity own = is_judged(regions, region) ? judge(check, region) : SEVERITY_INFO;
        worst = own > severity ? region : worst;
        severity = MAX(severity, own);
    }
    if (!worst)
        return;
    const char *metric = check->fields[CHECK_METRIC];
    g_autoptr(GString) message = g_string_new(check->fields[CHECK_MESSAGE]);
    g_string_replace(message, "{}", figure(document, metric, region_metric(worst, SCOPE_ALL_CORES, metric)), 1);
    double limit = g_ascii_strtod(check->fields[severity == SEVERITY_SEVERE ? CHECK_SEVERE : CHECK_WARNING], NULL);
    g_autoptr(GString) evidence = g_string_new(NULL);
    g_string_printf(evidence, "%s is %s %s", metric, check->fields[CHECK_DIRECTION], figure(document, metric, limit));
    if (strcmp(metric, "imbalance") == 0)
        describe_cores(evidence, worst);
    else if (strcmp(metric, "ipc") == 0)
        describe_stalls(evidence, worst);
    name_others(evidence, regions, worst, check);
    document_add_finding(document, check->fields[CHECK_FINDING], severity,
                         document_text(document, "%s: %s", worst->label, message->str),
                         document_text(document, "%s", evidence->str), check->fields[CHECK_ADVICE]);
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
                                                         text_with_commas((uint64_t)(least / HL_SW_CORES)).text,
                                                         text_with_commas((uint64_t)(most / HL_SW_CORES)).text)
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
    DATA_EACH(check, &sunway_model()->table, "check")
        apply_check(view->document, &regions, check);
}
