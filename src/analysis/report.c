#include "analysis/report.h"

#include "analysis/access_totals.h"
#include "analysis/annotate.h"
#include "analysis/branch_table.h"
#include "analysis/call_tables.h"
#include "analysis/causes.h"
#include "analysis/code_tables.h"
#include "analysis/counter_tables.h"
#include "analysis/cross_check.h"
#include "analysis/deep/verdict.h"
#include "analysis/diagnosis.h"
#include "analysis/exact_summary.h"
#include "analysis/gauge_table.h"
#include "analysis/graph_table.h"
#include "analysis/instruction_table.h"
#include "analysis/memory_findings.h"
#include "analysis/memory_tables.h"
#include "analysis/mix.h"
#include "analysis/mix_findings.h"
#include "analysis/off_cpu.h"
#include "analysis/ranks/tables.h"
#include "analysis/region_findings.h"
#include "analysis/region_tables.h"
#include "analysis/routine.h"
#include "analysis/sched/tables.h"
#include "analysis/side_events.h"
#include "analysis/slice_tables.h"
#include "analysis/spot_tables.h"
#include "analysis/summary.h"
#include "analysis/task_tables.h"
#include "analysis/tree_tables.h"
#include "analysis/trust.h"
#include "analysis/zones/tables.h"
#include "base/error.h"
#include "model/exact_counts.h"

enum {
    ASKED_ROWS = 40,      /* in text, of a table that was asked for by name */
    SCHED_ROWS = 20,      /* likewise, as SmartPerf has them */
    GRAPH_FUNCTIONS = 10, /* likewise, each with its neighbours */
};

#define OF_SCHEDULE .says_unrecorded = true, .asked_rows = SCHED_ROWS

/* In the order of a report. A table is left out where its number of rows is 0, unless it is asked for. */
static const struct table_entry {
    const struct table_kind *kind;
    size_t brief_rows, screen_rows;
    bool is_too_large_unasked;                       /* a row for every distinct path, which can be millions */
    bool needs_several_rows;                         /* to be worth a reader's time */
    bool yields_to_profile;                          /* beside one, text has its gist in the headlines */
    bool says_unrecorded;                            /* if it is asked for and the files lack its kind of data */
    size_t asked_rows;                               /* in place of ASKED_ROWS */
    bool (*is_of_interest)(const struct view *view); /* to a reader who names no table; NULL if it always is */
} entries[] = {
    {&events_table, SIZE_MAX, 0, .needs_several_rows = true, .is_of_interest = events_are_sampled},
    {&ranks_table, 6, 4, .needs_several_rows = true},
    {&imbalance_table, 6, .screen_rows = 4},
    {&frames_table, 4, 4, .says_unrecorded = true},
    {&zones_table, 15, 12, .says_unrecorded = true},
    {&zone_tree_table, 20, 14, .says_unrecorded = true, .asked_rows = 2 * ASKED_ROWS,
     .is_of_interest = zones_are_nested},
    {&zone_functions_table, 12, 8, .says_unrecorded = true},
    {&worst_frames_table, 5, 3, .says_unrecorded = true},
    {&zone_values_table, 10, 6, .says_unrecorded = true},
    {&memory_levels_table, SIZE_MAX, .screen_rows = SIZE_MAX},
    {&memory_caches_table, .brief_rows = SIZE_MAX},
    {&memory_functions_table, 10, .screen_rows = 5},
    {&memory_instructions_table, 10, .screen_rows = 5},
    {&memory_data_table, 8, .screen_rows = 4},
    {&memory_pages_table, .brief_rows = 5},
    {&memory_sharing_table, 5, .screen_rows = 3},
    {&memory_branches_table, 5, .screen_rows = 5},
    {&waits_table, 10, .screen_rows = 5},
    {&by_event_table, 12, .screen_rows = 8},
    {&branches_table, 10, .screen_rows = 5},
    {&functions_table, 20, .screen_rows = 8},
    {&hot_path_table, 0, .screen_rows = 6},
    {&call_tree_table, .brief_rows = 20, .is_too_large_unasked = true},
    {&inverted_tree_table, .brief_rows = 20, .is_too_large_unasked = true},
    {&call_graph_table, .is_too_large_unasked = true},
    {.kind = &callers_table},
    {.kind = &callees_table},
    {&modules_table, .brief_rows = 6, .needs_several_rows = true},
    {.kind = &layers_table},
    {.kind = &files_table},
    {.kind = &lines_table},
    {&instructions_table, .is_too_large_unasked = true},
    {&mix_table, .is_too_large_unasked = true},
    {&loops_table, .is_too_large_unasked = true},
    {&processes_table, .brief_rows = 6, .needs_several_rows = true},
    {&threads_table, .brief_rows = 6, .needs_several_rows = true},
    {.kind = &cpus_table},
    {.kind = &call_depth_table},
    {.kind = &stack_ends_table},
    {&sched_cpus_table, 64, 16, .says_unrecorded = true, .asked_rows = MOST_CPUS, .is_of_interest = sched_is_subject},
    {&cpu_frequency_table, SCHED_ROWS, OF_SCHEDULE, .is_of_interest = sched_is_about_cpus},
    {&frequency_threads_table, SCHED_ROWS, OF_SCHEDULE, .is_of_interest = sched_is_about_frequency},
    {&cpu_idle_table, SCHED_ROWS, OF_SCHEDULE, .is_of_interest = sched_is_about_cpus},
    {&sched_threads_table, SCHED_ROWS, 10, OF_SCHEDULE, .is_of_interest = sched_is_subject},
    {&thread_cores_table, 8, OF_SCHEDULE},
    {&class_threads_table, OF_SCHEDULE},
    {&thread_cpus_table, 3, OF_SCHEDULE, .is_of_interest = sched_is_about_threads},
    {&thread_frequency_table, 3, OF_SCHEDULE, .is_of_interest = sched_is_about_threads},
    {&longest_runs_table, OF_SCHEDULE},
    {&thread_switches_table, OF_SCHEDULE},
    {&migrations_table, OF_SCHEDULE},
    {&process_threads_table, OF_SCHEDULE},
    {&thread_states_table, 8, 5, OF_SCHEDULE, .is_of_interest = sched_is_subject},
    {&wakeup_latency_table, 5, 5, OF_SCHEDULE, .is_of_interest = sched_is_subject},
    {&wakeups_table, 8, OF_SCHEDULE, .is_of_interest = sched_is_about_threads},
    {&preemptions_table, 8, OF_SCHEDULE, .is_of_interest = sched_is_about_threads},
    {&cpu_irq_table, 8, 4, OF_SCHEDULE, .is_of_interest = sched_is_subject},
    {&metrics_table, .brief_rows = SIZE_MAX, .yields_to_profile = true},
    {&topdown_table, .brief_rows = SIZE_MAX, .yields_to_profile = true},
    {&bandwidth_table, .brief_rows = 48},
    {&l3_hits_table, .brief_rows = 48},
    {&counters_table, .brief_rows = 80, .yields_to_profile = true},
    {&counter_imbalance_table, .brief_rows = 40, .yields_to_profile = true},
    {&scopes_table, .brief_rows = 16, .yields_to_profile = true},
    {&intervals_table, .brief_rows = 10},
    {&regions_table, .brief_rows = 20},
    {&region_metrics_table, .brief_rows = SIZE_MAX},
    {&region_counters_table, .brief_rows = SIZE_MAX},
    {.kind = &cores_table},
    {&core_counters_table, .is_too_large_unasked = true},
    {&gauges_table, 24, 8, .is_of_interest = gauges_were_recorded},
    {&gauge_parts_table, .brief_rows = 120},
};

/* Each adds the facts, headlines and findings that the files allow, in this order. */
static void (*const examiners[])(struct view *view) = {
    summary_describe_run, ranks_examine,    exact_describe_counts, trust_examine,     memory_examine,
    causes_examine,       branches_examine, regions_examine,       diagnosis_examine, sched_describe,
    sched_examine,        off_cpu_examine,  zones_examine,         frames_examine};

enum {
    ENTRY_COUNT = G_N_ELEMENTS(entries)
};

bool report_check_ids(char *const *tables, const char *const *ids, GError **error)
{
    for (char *const *id = tables; id && *id; id++) {
        if (!g_strv_contains(ids, *id)) {
            g_autofree char *known = g_strjoinv(", ", (char **)ids);
            return fail_as(error, ERROR_USAGE, "unknown table '%s'; the tables are %s", *id, known);
        }
    }
    return true;
}

bool report_check_tables(char *const *tables, GError **error)
{
    enum {
        CONCLUSION_COUNT = 4 /* tables that are there only if they have something to say */
    };
    const char *ids[ENTRY_COUNT + CONCLUSION_COUNT + 2] = {CROSS_CHECK_TABLE, PASSES_TABLE, CAVEATS_TABLE, GAINS_TABLE};
    size_t count = CONCLUSION_COUNT;
    for (size_t i = 0; i < ENTRY_COUNT; i++)
        if (!g_strv_contains(ids, entries[i].kind->id))
            ids[count++] = entries[i].kind->id;
    ids[count] = "all";
    return report_check_ids(tables, ids, error);
}

bool report_asks_for_table(const struct report_options *options, const char *id)
{
    const char *const *asked = (const char *const *)options->tables;
    return asked && (g_strv_contains(asked, id) || g_strv_contains(asked, "all"));
}

bool report_wants_table(const struct report_options *options, const char *id)
{
    return !options->tables || report_asks_for_table(options, id);
}

bool report_needs_addresses(const struct report_options *options)
{
    return report_asks_for_table(options, instructions_table.id) || report_asks_for_table(options, mix_table.id) ||
           report_asks_for_table(options, loops_table.id);
}

struct plan {
    struct table *table; /* NULL if it is left out */
    size_t top;
    bool was_asked_for;
};

/* Tables that share an id: regions have `metrics` and `counters` of their own, and a schedule `cpus` and `threads`. */
static bool has_stand_in(const struct table_kind *kind, const struct run *run)
{
    if (kind == &metrics_table || kind == &counters_table)
        return run_has_regions(run);
    if (kind == &region_metrics_table || kind == &region_counters_table)
        return !run_has_regions(run);
    bool is_only_schedule = run->schedule && (!run_has_profile(run) || run->schedule->is_main_subject);
    if (kind == &cpus_table || kind == &threads_table)
        return is_only_schedule;
    return (kind == &sched_cpus_table || kind == &sched_threads_table) && !is_only_schedule;
}

static struct plan plan_table(struct view *view, const struct table_entry *entry)
{
    const struct report_options *options = view->options;
    const char *const *asked = (const char *const *)options->tables;
    const struct table_kind *kind = entry->kind;
    bool is_about_function = kind == &callers_table || kind == &callees_table;
    struct plan plan = {.was_asked_for =
                            asked ? g_strv_contains(asked, kind->id) : options->function && is_about_function};

    if (has_stand_in(kind, view->run))
        return plan;
    bool applies = kind->applies ? kind->applies(view->run) : run_has_profile(view->run);
    if (!plan.was_asked_for && !applies)
        return plan;

    bool is_about_memory = kind->applies == run_has_accesses;
    if (options->is_about_memory && !is_about_memory && !plan.was_asked_for)
        return plan;

    bool is_wanted = plan.was_asked_for || report_asks_for_table(options, kind->id);
    if (options->length == REPORT_FULL) {
        is_wanted |= !asked && !entry->is_too_large_unasked && !is_about_function;
    } else {
        size_t usual_rows = options->length == REPORT_SCREEN ? entry->screen_rows : entry->brief_rows;
        if (entry->yields_to_profile && !run_has_only_counters(view->run))
            usual_rows = 0;
        if (applies && entry->is_of_interest && !entry->is_of_interest(view))
            usual_rows = 0;
        size_t asked_rows = entry->asked_rows ? entry->asked_rows : ASKED_ROWS;
        plan.top = is_wanted ? MAX(asked_rows, entry->yields_to_profile ? entry->brief_rows : 0) : usual_rows;
        bool is_other_tree = (kind == &call_tree_table && options->graph != GRAPH_CALLERS_FIRST) ||
                             (kind == &inverted_tree_table && options->graph != GRAPH_CALLEES_FIRST);
        is_wanted |= !asked && !options->function && usual_rows && !is_other_tree;
    }
    if (kind == &call_graph_table && plan.top)
        plan.top = GRAPH_FUNCTIONS;
    if (options->top || (options->has_threshold && (plan.was_asked_for || kind == &functions_table)))
        plan.top = options->top;
    if (!is_wanted)
        return plan;
    plan.table = document_add_table(view->document, kind->id, kind->title, kind->columns);
    if (!options->shows_samples && kind != &events_table && !is_about_memory)
        table_hide_column(plan.table, "samples");
    if (options->hides_inclusive && !kind->needs_stacks)
        table_hide_column(plan.table, "inclusive_share");
    exact_hide_columns(view, plan.table);
    plan.table->is_unrecorded = !applies && entry->says_unrecorded;
    return plan;
}

static void fill_tables(struct view *view, const struct plan *plans, bool for_whole_run)
{
    for (size_t i = 0; i < ENTRY_COUNT; i++) {
        const struct table_kind *kind = entries[i].kind;
        view->top = plans[i].top;
        if (plans[i].table && !plans[i].table->is_unrecorded && kind->is_for_whole_run == for_whole_run &&
            (!view->is_side_event || kind->has_side_events) && (!kind->needs_stacks || view->event->has_stacks) &&
            (!kind->needs_samples || !view->event->is_exact))
            kind->fill(view, plans[i].table);
    }
}

static void drop_dull_tables(struct view *view, const struct plan *plans, size_t sampled_events)
{
    const struct profile *profile = view->profile;
    for (size_t i = 0; i < ENTRY_COUNT; i++) {
        const struct table_kind *kind = entries[i].kind;
        if (!plans[i].table || plans[i].was_asked_for || view->options->length == REPORT_FULL)
            continue;
        size_t rows = table_row_count(plans[i].table) + plans[i].table->omitted_rows;
        size_t least = !entries[i].needs_several_rows ? 1 : kind->is_for_whole_run ? 2 : sampled_events + 1;
        bool repeats_processes = kind == &threads_table && profile->threads.count == profile->processes.count;
        if (rows < least || repeats_processes)
            g_ptr_array_remove(view->document->tables, plans[i].table);
    }
}

static void fill_for_side_events(struct view *view, const struct plan *plans)
{
    /* The function whose neighbours are listed is the hottest by the main event. */
    if (!view->chosen_name)
        view->chosen_name = profile_function_name(view->profile, hottest_function(view, &(struct cost){0}));
    uint32_t main_id = view->event_id;
    view->is_side_event = true;
    for (uint32_t event = 0; event < view->profile->events.count; event++) {
        if (side_events_use(view->side, event) == EVENT_BESIDE) {
            view_select_event(view, event);
            fill_tables(view, plans, false);
        }
    }
    view->is_side_event = false;
    if (view->event_id != main_id)
        view_select_event(view, main_id);
}

/* For the tables of instructions and all events to share, so that each routine is decoded once. NULL if none is due. */
static GPtrArray *shared_routines(const struct view *view, const struct plan *plans)
{
    for (size_t i = 0; i < ENTRY_COUNT; i++) {
        const struct table_kind *kind = entries[i].kind;
        if (plans[i].table && (kind == &instructions_table || kind == &mix_table || kind == &loops_table))
            return routines_gather(view, NULL);
    }
    return NULL;
}

/* Returns the number of events that have rows. */
static size_t fill_for_each_event(struct view *view, const struct plan *plans)
{
    const struct profile *profile = view->profile;
    size_t count = 0;
    uint32_t summarised = profile_is_exact(profile) ? side_events_main(view->side) : view_main_event(view);
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (!profile->events.items[event].cost.samples || side_events_use(view->side, event) != EVENT_TABULATED)
            continue;
        /* After a run, the table with a column for each event stands for the others' own. */
        if (view->options->length == REPORT_SCREEN && !view->options->tables && event != summarised)
            continue;
        count++;
        view_select_event(view, event);
        if (!view->options->is_about_memory && event == summarised) {
            summary_describe_cost(view);
            mix_examine(view);
        }
        if (event == side_events_main(view->side))
            fill_for_side_events(view, plans);
        fill_tables(view, plans, false);
    }
    for (size_t i = 0; i < ENTRY_COUNT; i++)
        if (plans[i].table && entries[i].kind->has_side_events)
            side_events_add_columns(view, plans[i].table);
    return count;
}

static const struct table_kind *main_table(const struct run *run)
{
    if (run_has_regions(run))
        return &regions_table;
    if (run_has_only_counters(run))
        return run->counters.totals.count ? &counters_table : &topdown_table;
    if (run_has_zones(run) && !zones_are_markers(run))
        return &zones_table;
    if (run_has_profile(run))
        return &functions_table;
    return schedule_has(run->schedule, SCHED_EVENT_SWITCH) ? &sched_threads_table : &gauges_table;
}

struct document *report_build(struct run *run, const struct report_options *options, GError **error)
{
    char *main_id[] = {(char *)main_table(run)->id, NULL};
    struct report_options settled = *options;
    settled.tables = options->wants_main_table ? main_id : options->tables;
    settled.is_filtered |= run->job.is_narrowed;
    options = &settled;
    if (options->is_about_memory && !run_has_accesses(run)) {
        fail(error, "%s has no memory samples; record them with hotlens mem", run->facts.file);
        return NULL;
    }
    if (options->tree != TREE_NONE && !run->profile.arcs.list.count) {
        fail(error, "--tree needs the calls of exact counts; for samples, use --function NAME");
        return NULL;
    }
    if (run_has_regions(run) && run_has_counters(run)) {
        fail(error, "Sunway logs and another machine's counts cannot share a report; give them one at a time");
        return NULL;
    }
    struct view view = {.document = document_new(), .run = run, .profile = &run->profile, .options = options};
    if (!side_events_choose(&view, error) || (options->function && !view_choose_function(&view, error))) {
        view_clear(&view);
        document_free(view.document);
        return NULL;
    }
    named_stacks_build(&view.stacks, view.profile);
    for (size_t i = 0; i < G_N_ELEMENTS(examiners); i++)
        examiners[i](&view);

    struct plan plans[ENTRY_COUNT];
    for (size_t i = 0; i < ENTRY_COUNT; i++)
        plans[i] = plan_table(&view, &entries[i]);
    fill_tables(&view, plans, true);
    view.routines = shared_routines(&view, plans);
    size_t sampled_events = fill_for_each_event(&view, plans);
    g_clear_pointer(&view.routines, g_ptr_array_unref);
    drop_dull_tables(&view, plans, sampled_events);
    if (options->annotates_sources)
        annotate_hot_files(&view);
    if (!run->investigation && !options->is_filtered && report_wants_table(options, CROSS_CHECK_TABLE))
        cross_check_report(view.document, (struct view *[]){&view}, 1);
    document_sort_findings(view.document);
    investigation_conclude(&view);

    view_clear(&view);
    return view.document;
}
