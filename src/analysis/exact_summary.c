#include "analysis/exact_summary.h"

#include "base/text.h"

static const double NOTABLE_CYCLE_SHARE = 0.01;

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
}

void exact_check_cycles(struct view *view)
{
    if ((double)view->graph.bounded_cost > NOTABLE_CYCLE_SHARE * (double)view->graph.total)
        document_add_finding(view->document, "call_cycles", SEVERITY_INFO,
                             "Functions that call each other in a cycle may show too high an inclusive cost",
                             "the file does not mark recursive calls; none is given more than its cycle costs", NULL);
}
