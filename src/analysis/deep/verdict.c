#include "analysis/deep/verdict.h"

#include "analysis/cross_check.h"
#include "analysis/deep/inquiry.h"
#include "analysis/trust.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/whole.h"

enum {
    MOST_FINDINGS = 5
};

static const double SEVERE_GAIN = 0.5;

static struct value copy_text(struct document *document, const char *text)
{
    return text_value(text ? document_text(document, "%s", text) : NULL);
}

/* Time that is plainly wasted comes before a gain that is rarely had in full. */
static double rank_of(const struct lead *lead)
{
    if (g_str_equal(lead->id, "hot_line"))
        return 0;
    return lead->is_remark || g_str_equal(lead->id, "not_vectorised") ? lead->gain / 3 : lead->gain;
}

static int compare_leads(const void *left, const void *right)
{
    return COMPARE(rank_of(right), rank_of(left));
}

/* Copies of one loop, and the parts of one lock, are one problem. */
static void merge_leads(struct inquiry *inquiry)
{
    vec_sort(&inquiry->leads, compare_leads);
    size_t kept = 0;
    VEC_EACH(lead, &inquiry->leads) {
        struct lead *same = inquiry->leads.items;
        struct lead *end = same + kept;
        while (same < end && !(g_str_equal(same->id, lead->id) && same->place.line == lead->place.line &&
                               g_str_equal(same->place.function, lead->place.function)))
            same++;
        if (same < end)
            same->gain = MIN(same->gain + lead->gain, 1);
        else if (!kept || rank_of(lead) > 0)
            inquiry->leads.items[kept++] = *lead;
    }
    inquiry->leads.count = kept;
    vec_sort(&inquiry->leads, compare_leads);
    inquiry->leads.count = MIN(kept, MOST_FINDINGS);
}

static void add_findings(struct inquiry *inquiry, bool has_table)
{
    static const struct column columns[] = {{"rank", "Rank", COLUMN_PLAIN},        {"id", "Finding", COLUMN_PLAIN},
                                            {"gain", "Gain", COLUMN_PLAIN},        {"simulated", NULL, COLUMN_PLAIN},
                                            {"function", "Function", COLUMN_NAME}, {"file", "File", COLUMN_PATH},
                                            {"line", "Line", COLUMN_PLAIN},        {0}};
    struct document *document = inquiry->document;
    struct table *table =
        has_table ? document_add_table(document, GAINS_TABLE, "The most that each fix could gain", columns) : NULL;
    document->findings.count = 0;
    VEC_EACH(lead, &inquiry->leads) {
        const struct place *place = &lead->place;
        const char *evidence =
            document_text(document, "%s; %s could gain at most %s of the time", lead->evidence,
                          rank_of(lead) > 0 ? "a fix" : "changing it", text_percent(lead->gain).text);
        enum severity severity = lead->is_remark             ? SEVERITY_INFO
                                 : lead->gain >= SEVERE_GAIN ? SEVERITY_SEVERE
                                                             : SEVERITY_WARNING;
        document_add_finding(document, lead->id, severity, lead->message, evidence, lead->advice)->location =
            place->file ? document_text(document, "%s:%u", place->file, place->line) : NULL;
        if (table)
            table_add_row(table, INTEGER_VALUE((int64_t)document->findings.count), text_value(lead->id),
                          (struct value){VALUE_SHARE, .real = lead->gain}, FLAG_VALUE(lead->is_simulated),
                          text_value(place->function), text_value(place->file),
                          place->file ? INTEGER_VALUE(place->line) : NULL_VALUE);
    }
    if (!document->findings.count)
        document_add_finding(document, "nothing_found", SEVERITY_INFO, "No known problem, and no line stands out", NULL,
                             inquiry->times.wall_ns < 50 * NS_PER_MS
                                 ? "give the program more work"
                                 : "hotlens report --children shows the costly callers");
}

static uint64_t wall_ns_of(const struct run *run)
{
    return whole_part(inquiry_count(run, COUNTER_WALL_TIME));
}

static void add_passes(const struct inquiry *inquiry)
{
    static const struct column columns[] = {{"pass", NULL, COLUMN_PLAIN},         {"measured", "Pass", COLUMN_PLAIN},
                                            {"outcome", "Outcome", COLUMN_PLAIN}, {"wall_ns", NULL, COLUMN_PLAIN},
                                            {"reason", "Because", COLUMN_PROSE},  {0}};
    struct table *table = document_add_table(inquiry->document, PASSES_TABLE, "Runs of the program", columns);
    table_add_row(table, text_value("profile"), text_value("health and hot functions"), text_value("whole"),
                  NANOSECONDS_VALUE(inquiry->times.wall_ns), NULL_VALUE);
    for (size_t kind = 0; kind < PASS_COUNT; kind++) {
        const struct pass *pass = &inquiry->investigation->passes[kind];
        uint64_t wall_ns = pass->run ? wall_ns_of(pass->run) : 0;
        if (pass->reason)
            table_add_row(table, text_value(pass_names[kind].id), text_value(pass_names[kind].title),
                          text_value(!pass->run      ? "left out"
                                     : pass->was_cut ? "cut short"
                                                     : "whole"),
                          wall_ns ? NANOSECONDS_VALUE(wall_ns) : NULL_VALUE, text_value(pass->reason));
    }
}

static void add_caveat(struct table *table, const char *id, const char *text)
{
    table_add_row(table, text_value(id), text_value(text));
}

static void add_pass_caveats(const struct inquiry *inquiry, struct table *table, enum pass_kind kind)
{
    const struct pass *pass = &inquiry->investigation->passes[kind];
    const char *title = pass_names[kind].title;
    if (pass->problem)
        add_caveat(table, "pass_left_out",
                   document_text(inquiry->document, "No pass for %s: %s", title, pass->problem));
    /* A tracer slows a program down, but nothing speeds it up. */
    double cpu_ns =
        pass->run ? inquiry_count(pass->run, COUNTER_USER_TIME) + inquiry_count(pass->run, COUNTER_SYSTEM_TIME) : 0;
    if (cpu_ns && !pass->was_cut && (cpu_ns + NS_PER_MS) * 4 < (double)inquiry->times.cpu_ns &&
        wall_ns_of(pass->run) * 4 < inquiry->times.wall_ns)
        add_caveat(table, "runs_differ",
                   document_text(inquiry->document,
                                 "The pass for %s used %s of CPU time and the first %s: the runs differ", title,
                                 text_duration(whole_part(cpu_ns)).text, text_duration(inquiry->times.cpu_ns).text));
}

/* What limits the findings stays out of their ranking. */
static void add_caveats(const struct inquiry *inquiry)
{
    static const struct column columns[] = {{"id", "Caveat", COLUMN_PLAIN}, {"message", "Message", COLUMN_PROSE}, {0}};
    struct document *document = inquiry->document;
    struct table *table = document_add_table(document, CAVEATS_TABLE, "What limits the findings", columns);
    const struct run_facts *facts = &inquiry->first->run->facts;
    if (facts->exit_status)
        add_caveat(table, "program_failed",
                   document_text(document, "The program ended with exit status %d, so this may not be its usual work",
                                 facts->exit_status));
    for (enum pass_kind kind = 0; kind < PASS_COUNT; kind++)
        add_pass_caveats(inquiry, table, kind);
    if (inquiry->has_unsimulated_code)
        add_caveat(table, inquiry->investigation->passes[PASS_SIMULATED].was_cut ? "code_not_reached" : "runs_differ",
                   inquiry->investigation->passes[PASS_SIMULATED].was_cut
                       ? "The simulated pass was stopped before some of the hot code ran; raise --pass-limit"
                       : "Some of the hot code did not run in the simulated pass: the runs differ");
    if (inquiry->leads.count && !inquiry->leads.items->place.file)
        add_caveat(table, "no_source_lines", "The code has no source lines; build it with -g");
    struct document *own = inquiry->first->document;
    own->findings.count = 0;
    trust_examine(inquiry->first);
    VEC_EACH(finding, &own->findings)
        if (finding->severity > SEVERITY_INFO && !g_str_equal(finding->id, "few_samples")) /* leads need their own */
            table_add_row(table, copy_text(document, finding->id),
                          text_value(document_text(document, "%s; %s", finding->message,
                                                   finding->advice ? finding->advice : "")));
    if (!table_row_count(table) && inquiry->first->options->length != REPORT_FULL)
        g_ptr_array_remove(document->tables, table);
}

void investigation_conclude(struct view *view)
{
    const struct report_options *options = view->options;
    if (!view->run->investigation || !run_has_profile(view->run) || options->is_filtered)
        return;
    struct inquiry inquiry;
    inquiry_open(&inquiry, view->run, options, view->document);
    call_leads_find(&inquiry);
    loop_leads_find(&inquiry);
    merge_leads(&inquiry);
    struct view *views[PASS_COUNT + 1] = {inquiry.first};
    size_t count = 1;
    for (size_t kind = 0; kind < PASS_COUNT; kind++)
        if (inquiry.passes[kind])
            views[count++] = inquiry.passes[kind];
    if (report_wants_table(options, CROSS_CHECK_TABLE))
        cross_check_report(view->document, views, count);
    if (report_wants_table(options, PASSES_TABLE))
        add_passes(&inquiry);
    if (report_wants_table(options, CAVEATS_TABLE))
        add_caveats(&inquiry);
    add_findings(&inquiry,
                 report_wants_table(options, GAINS_TABLE) && (options->tables || options->length == REPORT_FULL));
    view->document->ends_with_findings = true;
    inquiry_close(&inquiry);
}
