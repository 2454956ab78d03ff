#include "analysis/exact_summary.h"

#include "analysis/side_events.h"
#include "base/text.h"
#include "base/whole.h"
#include "model/exact_counts.h"

#include <math.h>

static const double NOTABLE_CYCLE_SHARE = 0.01;

/* As Callgrind works them out at the end of a run. */
static const struct miss_rate {
    const char *label;
    const char *misses[4], *tries[4];
} miss_rates[] = {
    {"I1", {"I1mr"}, {"Ir"}},
    {"D1", {"D1mr", "D1mw"}, {"Dr", "Dw"}},
    {"LL", {"ILmr", "DLmr", "DLmw"}, {"Ir", "Dr", "Dw"}},
    {"branches", {"Bcm", "Bim"}, {"Bc", "Bi"}},
};

/* Negative if one of them was not counted. */
static double sum_of(const struct profile *profile, const char *const *names)
{
    double sum = 0;
    for (; *names; names++) {
        uint32_t event = exact_event_named(profile, *names);
        if (event == NO_ID)
            return -1;
        sum += (double)profile->events.items[event].cost.total;
    }
    return sum;
}

double exact_branch_miss_rate(const struct profile *profile)
{
    const struct miss_rate *rate = &miss_rates[G_N_ELEMENTS(miss_rates) - 1];
    double misses = sum_of(profile, rate->misses);
    double tries = sum_of(profile, rate->tries);
    return misses >= 0 && tries > 0 ? misses / tries : NAN;
}

static void add_misses_line(struct view *view)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (const struct miss_rate *rate = miss_rates; rate < miss_rates + G_N_ELEMENTS(miss_rates); rate++) {
        double misses = sum_of(view->profile, rate->misses);
        double tries = sum_of(view->profile, rate->tries);
        if (misses >= 0 && tries > 0)
            g_string_append_printf(line, "%s%s %s (%s)", line->len ? ", " : "", rate->label,
                                   text_percent(misses / tries).text, text_with_commas(whole_part(misses)).text);
    }
    if (line->len)
        vec_push(&view->document->headlines,
                 (struct headline){"Misses", document_text(view->document, "%s", line->str)});
}

void exact_describe_counts(struct view *view)
{
    const struct profile *profile = view->profile;
    g_autoptr(GString) line = g_string_new(NULL);
    VEC_EACH(event, &profile->events) {
        if (!event->is_exact)
            continue;
        g_string_append_printf(line, "%s%s %s", line->len ? ", " : "", text_with_commas(event->cost.total).text,
                               event->name);
        if (strcmp(event->name, "Ir") == 0)
            g_string_append(line, " (instructions)");
        break;
    }
    if (!line->len)
        return;
    uint64_t calls = 0;
    VEC_EACH(arc, &profile->arcs.list)
        calls += arc->calls;
    if (calls)
        g_string_append_printf(line, ", %s call%s", text_with_commas(calls).text, calls == 1 ? "" : "s");
    vec_push(&view->document->headlines, (struct headline){"Counts", document_text(view->document, "%s", line->str)});
    add_misses_line(view);
    if (!profile->costs.count)
        document_add_finding(view->document, "no_counts", SEVERITY_WARNING,
                             view->options->is_filtered ? "No counts pass the filters" : "Nothing was counted", NULL,
                             view->options->is_filtered ? "report it without filters to see its threads and modules"
                                                        : "if a region was chosen, check that the program enters it");
}

bool exact_lacks_modules(const struct profile *profile)
{
    VEC_EACH(entry, &profile->modules)
        if (entry->module->kind != MODULE_UNKNOWN)
            return false;
    return profile_is_exact(profile) || profile->given_location_ids.count;
}

void exact_hide_columns(const struct view *view, struct table *table)
{
    if (exact_lacks_modules(view->profile) && table_column_position(table, "function") < table->column_count)
        table_hide_column(table, "module");
    bool has_counts = table_column_position(table, "depth") == table->column_count;
    if (view->options->hides_shares && has_counts) {
        table_hide_column(table, "share");
        table_hide_column(table, "self_share");
        table_hide_column(table, "inclusive_share");
    }
}

void exact_check_cycles(struct view *view)
{
    if ((double)view->graph.bounded_cost > NOTABLE_CYCLE_SHARE * (double)view->graph.total)
        document_add_finding(view->document, "call_cycles", SEVERITY_INFO,
                             "Functions that call each other in a cycle may show too high an inclusive cost",
                             "the file does not mark recursive calls; none is given more than its cycle costs", NULL);
}
