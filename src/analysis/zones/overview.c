/* What a trace of zones holds, and what is missing from it. */
#include "analysis/zones/tables.h"
#include "base/text.h"

struct unmatched {
    uint64_t begins, ends;
    const struct zone *worst;
};

static void report_unmatched(struct view *view, const struct unmatched *unmatched)
{
    const struct zones *zones = &view->run->timeline.zones;
    struct document *document = view->document;
    if (!unmatched->worst)
        return;
    /* A trace of markers starts in the middle of whatever was going on. */
    bool is_explained = schedule_has(view->run->schedule, SCHED_EVENT_MARKER) ||
                        unmatched->begins + unmatched->ends <= zones->open_at_end + zones->cut_by_loss;
    document_add_finding(
        document, "unmatched_zones", is_explained ? SEVERITY_INFO : SEVERITY_WARNING,
        document_text(document, "Zones left out: %s that never end, and %s that never begin",
                      text_with_commas(unmatched->begins).text, text_with_commas(unmatched->ends).text),
        document_text(document, "most are %s%s", zones_text(zones, unmatched->worst->name),
                      is_explained ? ", cut off by an end of the trace or by a gap" : ""),
        is_explained ? NULL : "end each zone on every path out, on the thread that began it; HL_ZONE does that");
}

void zones_examine(struct view *view)
{
    const struct zones *zones = &view->run->timeline.zones;
    struct document *document = view->document;
    if (!zones->was_read)
        return;
    uint64_t count = 0;
    struct unmatched unmatched = {0};
    uint64_t most_unmatched = 0;
    VEC_EACH(zone, &zones->list) {
        count += zone->durations.count;
        unmatched.begins += zone->unmatched_begins;
        unmatched.ends += zone->unmatched_ends;
        if (zone->unmatched_begins + zone->unmatched_ends > most_unmatched) {
            most_unmatched = zone->unmatched_begins + zone->unmatched_ends;
            unmatched.worst = zone;
        }
    }
    uint64_t threads = 0;
    VEC_EACH(lane, &zones->lanes)
        threads += lane->kind == LANE_THREAD;
    document_add_fact(document, "zones", COUNT_VALUE(count));
    document_add_fact(document, "frames", COUNT_VALUE(zones->frame_count));
    document_add_fact(document, "dropped_events", COUNT_VALUE(zones->dropped_events));
    document_add_fact(document, "unmatched_begins", COUNT_VALUE(unmatched.begins));
    document_add_fact(document, "unmatched_ends", COUNT_VALUE(unmatched.ends));
    if (count)
        vec_push(&document->headlines,
                 (struct headline){"Zones", document_text(document, "%s on %s thread%s", text_with_commas(count).text,
                                                          text_with_commas(threads).text, threads == 1 ? "" : "s")});
    report_unmatched(view, &unmatched);
    if (zones->dropped_events)
        document_add_finding(
            document, "dropped_events", zones->dropped_events > zones->events / 20 ? SEVERITY_SEVERE : SEVERITY_WARNING,
            document_text(document, "%s events were dropped, so counts and totals are too low",
                          text_with_commas(zones->dropped_events).text),
            zones->dropped_for_room ? "they came faster than they could be written"
                                    : "they are GPU spans without results, calls inside a probe, or past a limit",
            zones->dropped_for_room ? "trace with a larger --buffer-size, or fewer zones" : NULL);
    bool has_others = zones->frame_marks || zones->values.count || view->run->timeline.gauges.list.count;
    bool is_cut_short = false;
    VEC_EACH(caveat, &view->run->caveats)
        is_cut_short |= !zones->events && caveat_is_about_file(caveat);
    if (!zones->list.count && !has_others && !is_cut_short && !run_has_profile(view->run) && !view->run->schedule)
        document_add_finding(document, "no_zones", SEVERITY_WARNING,
                             zones->events ? "No zones pass the filters" : "The trace has no zones",
                             zones->events ? NULL : "the program has no trace points, or reached none",
                             zones->events ? "report it without filters to see its threads and length"
                                           : "add HL_ZONE from <hotlens.h>, or trace with --function NAME or --gl");
}
