#include "analysis/annotate.h"

#include "analysis/annotate_subject.h"
#include "analysis/call_tables.h"
#include "analysis/code_listing.h"
#include "analysis/code_tables.h"
#include "analysis/diagnosis.h"
#include "analysis/instruction_table.h"
#include "analysis/mix.h"
#include "analysis/mix_findings.h"
#include "analysis/side_events.h"
#include "analysis/source_listing.h"
#include "analysis/summary.h"
#include "analysis/trust.h"
#include "base/error.h"
#include "base/text.h"
#include "model/exact_counts.h"

enum {
    LISTED_ROUTINES = 3, /* of the many that a function may be inlined into */
    BRIEF_ROWS = 5,
    FEW_SAMPLES = 100,
    AUTO_CONTEXT = 8, /* as in callgrind_annotate, like the next */
};

static const double AUTO_THRESHOLD = 0.99;

#define SOURCE_TABLE "source"
#define CODE_TABLE "disassembly"
#define WITH_CALLS ", in shares of the function with its calls"

static const struct table_kind *const kinds[] = {&lines_table, &instructions_table, &mix_table, &loops_table};

struct listed_routine {
    struct routine *routine;
    uint64_t cost; /* with its calls */
    size_t rank;
};

struct annotation {
    struct view view;
    const struct annotate_options *options;
    struct sources sources;
    GPtrArray *routines;
    struct call_sites calls;
    GPtrArray *calling_routines;
    VEC(struct listed_routine) listed; /* those of both, each once, the costliest first */
    struct cost *totals;               /* of the chosen code, for each event */
    const char *subject;
};

bool annotate_check_tables(char *const *tables, GError **error)
{
    const char *ids[G_N_ELEMENTS(kinds) + 4] = {SOURCE_TABLE, CODE_TABLE, [G_N_ELEMENTS(kinds) + 2] = "all"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        ids[i + 2] = kinds[i]->id;
    return report_check_ids(tables, ids, error);
}

bool annotate_has_listings(const struct report_options *report)
{
    return report->tables ? report_asks_for_table(report, SOURCE_TABLE) || report_asks_for_table(report, CODE_TABLE)
                          : report->length != REPORT_FULL;
}

static struct cost *whole_costs(const struct profile *profile)
{
    struct cost *whole = g_new(struct cost, profile->events.count);
    for (size_t event = 0; event < profile->events.count; event++)
        whole[event] = profile->events.items[event].cost;
    return whole;
}

/* How much of the run's exact counts are those of the chosen code. */
static void describe_counts(struct view *view, const char *label, const struct cost *totals)
{
    uint32_t id = side_events_main(view->side);
    if (id == NO_ID)
        return;
    const struct profile *profile = view->profile;
    struct value share = share_value(totals[id].total, profile->events.items[id].cost.total);
    document_add_fact(view->document, "annotated", COUNT_VALUE(totals[id].total));
    document_add_fact(view->document, "annotated_share", share);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s of %s annotated (%s)", text_percent(share.real).text, profile->events.items[id].name,
                    text_with_commas(totals[id].total).text);
    g_autofree struct cost *whole = whole_costs(profile);
    size_t count;
    const struct side_column *columns = side_events_columns(view->side, &count);
    for (size_t i = 0; i < count; i++) {
        share = share_value(side_column_total(&columns[i], totals), side_column_total(&columns[i], whole));
        g_string_append_printf(text, ", %s of %s", text_percent(share.real).text, columns[i].heading);
    }
    vec_push(&view->document->headlines, (struct headline){label, document_text(view->document, "%s", text->str)});
}

static void describe(struct annotation *annotation)
{
    struct view *view = &annotation->view;
    struct document *document = view->document;
    bool is_function = view->choice.functions != NULL;
    document_add_fact(document, "function", text_value(is_function ? annotation->subject : NULL));
    document_add_fact(document, "source", text_value(is_function ? NULL : annotation->subject));
    g_autofree char *name = text_shorten_name(annotation->subject, 100);
    vec_push(&document->headlines,
             (struct headline){is_function ? "Function" : "File", document_text(document, "%s", name)});

    const char *label = "Cost";
    bool has_skid = false;
    for (size_t id = 0; id < view->profile->events.count; id++) {
        const struct profile_event *event = &view->profile->events.items[id];
        struct cost cost = annotation->totals[id];
        if (!event->cost.samples || event->is_exact)
            continue;
        uint64_t called = is_function && annotation->calls.totals ? annotation->calls.totals[id].total : 0;
        const char *with_calls =
            called ? document_text(document, "; %s with them",
                                   text_percent(share_value(cost.total + called, event->cost.total).real).text)
                   : "";
        has_skid |= event->has_skid && cost.samples;
        const char *text =
            document_text(document, "%s of %s, in %s sample%s, without its calls%s",
                          text_percent(share_value(cost.total, event->cost.total).real).text, event->name,
                          text_with_commas(cost.samples).text, cost.samples == 1 ? "" : "s", with_calls);
        vec_push(&document->headlines, (struct headline){label, text});
        label = "";
    }
    describe_counts(view, label, annotation->totals);
    document_add_fact(document, "skid", FLAG_VALUE(has_skid));
    if (has_skid)
        mix_note_skid(document);
}

static void check_code(struct annotation *annotation)
{
    struct view *view = &annotation->view;
    struct document *document = view->document;
    struct routine *routine = annotation->listed.count ? annotation->listed.items->routine : NULL;
    uint64_t samples = annotation->totals[view->event_id].samples;
    samples += annotation->calls.totals ? annotation->calls.totals[view->event_id].samples : 0;
    if (samples && samples < FEW_SAMPLES && view->run->sample_records)
        document_add_finding(document, "few_samples", SEVERITY_WARNING, "There are too few samples for exact shares",
                             NULL, view_more_samples_advice(view));
    if (!routine || !view->choice.functions)
        return;
    if (routine_lacks_addresses(routine))
        document_add_finding(document, "no_addresses", SEVERITY_INFO,
                             "The counts are by line, so there are no instructions", NULL,
                             "hotlens count has them, and so has Callgrind with --dump-instr=yes");
    else if (!routine_decode(view, routine))
        document_add_finding(document, "code_unreadable", SEVERITY_WARNING, "Its code cannot be read",
                             document_text(document, "%s", routine->problem->message),
                             routine->module->kind == MODULE_KERNEL ? "give --vmlinux, or run as root on the same boot"
                             : module_is_file(routine->module)      ? "give the files that ran with --symfs"
                                                                    : NULL);
    else if (!disasm_has_text(routine->isa))
        document_add_finding(document, "no_disassembler", SEVERITY_WARNING,
                             "AArch64 instructions are shown as words, since LLVM is not installed",
                             "their classes, loops and targets are right without it",
                             "install libllvm15, or any from 14");
}

static bool is_wanted(const struct view *view, const char *id, bool is_usual)
{
    return view->options->tables ? report_asks_for_table(view->options, id) : is_usual;
}

static void add_listings(struct annotation *annotation)
{
    struct view *view = &annotation->view;
    const struct annotate_options *options = annotation->options;
    bool is_for_reading = view->options->length != REPORT_FULL;
    bool is_whole = options->is_whole || !is_for_reading;
    g_autofree struct cost *of_run = whole_costs(view->profile);
    size_t size = view->profile->events.count * sizeof *of_run;
    g_autofree struct cost *whole = g_memdup2(view->choice.functions ? annotation->totals : of_run, size);
    const char *scope = view->choice.functions ? ", in shares of the function" : "";
    if (view->choice.functions && annotation->calls.totals) {
        costs_add(view, whole, annotation->calls.totals);
        scope = WITH_CALLS;
    }
    g_autofree struct cost *with_calls = g_memdup2(whole, size);
    const char *title = document_text(view->document, "Source%s", scope);
    for (size_t arc = 0; view->choice.functions && arc < view->profile->arcs.list.count; arc++) {
        if (view_has_location(view, view->profile->arcs.list.items[arc].site) &&
            !arc_graph_may_overlap(&view->graph, view->profile, arc)) {
            arc_add_costs(view->profile, arc, with_calls);
            title = "Source" WITH_CALLS;
        }
    }

    /* It is made even if it is not shown, for what it finds wrong with the sources. */
    struct listing listing;
    listing_begin(&listing, view, SOURCE_TABLE, title, with_calls);
    if (!options->hides_source)
        source_listing_fill(&listing, &annotation->sources, &annotation->calls, is_whole);
    if (!is_wanted(view, SOURCE_TABLE, is_for_reading && table_row_count(listing.table)))
        g_ptr_array_remove(view->document->tables, listing.table);
    listing_end(&listing);

    bool has_addresses = annotation->listed.count && !routine_lacks_addresses(annotation->listed.items->routine);
    if (!is_wanted(view, CODE_TABLE, is_for_reading && view->choice.functions && has_addresses))
        return;
    listing_begin(&listing, view, CODE_TABLE, document_text(view->document, "Instructions%s", scope), whole);
    size_t count = is_whole ? annotation->listed.count : MIN(annotation->listed.count, LISTED_ROUTINES);
    for (size_t i = 0; i < count; i++)
        code_listing_add(&listing, options->hides_source ? NULL : &annotation->sources,
                         annotation->listed.items[i].routine, &annotation->calls, is_whole);
    listing.table->omitted_rows = annotation->listed.count - count;
    listing_end(&listing);
}

static void add_tables(struct view *view)
{
    bool is_for_reading = view->options->length != REPORT_FULL;
    uint32_t main_event = view->event_id;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        const struct table_kind *kind = kinds[i];
        bool is_usual = !is_for_reading || kind == (view->choice.functions ? &mix_table : &lines_table);
        if (!is_wanted(view, kind->id, is_usual))
            continue;
        bool is_brief = is_for_reading && !view->options->tables;
        struct table *table = document_add_table(view->document, kind->id, kind->title, kind->columns);
        if (!view->options->shows_samples)
            table_hide_column(table, "samples");
        view->top = view->options->top ? view->options->top : is_brief ? BRIEF_ROWS : 0;
        for (uint32_t event = 0; event < view->profile->events.count; event++) {
            if (view->profile->events.items[event].cost.samples &&
                side_events_use(view->side, event) == EVENT_TABULATED && (!is_brief || event == main_event)) {
                if (event != view->event_id)
                    view_select_event(view, event);
                kind->fill(view, table);
            }
        }
        if (is_brief && !table_row_count(table))
            g_ptr_array_remove(view->document->tables, table);
    }
}

static uint32_t leading_event(const struct view *view)
{
    return profile_is_exact(view->profile) ? side_events_main(view->side) : view_main_event(view);
}

static int compare_listed(const void *left, const void *right)
{
    const struct listed_routine *a = left;
    const struct listed_routine *b = right;
    return a->cost != b->cost ? COMPARE(b->cost, a->cost) : COMPARE(a->rank, b->rank);
}

static void list_routine(struct annotation *annotation, struct routine *routine)
{
    const struct view *view = &annotation->view;
    struct listed_routine listed = {routine, routine->totals[view->event_id].total, annotation->listed.count};
    VEC_EACH(site, &annotation->calls.list)
        if (routine_holds_location(view, routine, site->location))
            listed.cost += site->costs[view->event_id].total;
    vec_push(&annotation->listed, listed);
}

static void list_routines(struct annotation *annotation)
{
    const struct view *view = &annotation->view;
    const GPtrArray *sampled = annotation->routines;
    const GPtrArray *calling = annotation->calling_routines = call_sites_routines(&annotation->calls, view);
    for (unsigned i = 0; i < sampled->len; i++)
        list_routine(annotation, sampled->pdata[i]);
    for (unsigned i = 0; i < calling->len; i++) {
        struct routine *routine = calling->pdata[i];
        unsigned same = 0;
        while (same < sampled->len &&
               !routine_holds_location(view, sampled->pdata[same], routine->hits.items->location))
            same++;
        if (same == sampled->len)
            list_routine(annotation, routine);
    }
    vec_sort(&annotation->listed, compare_listed);
}

static void annotate_routines(struct annotation *annotation)
{
    struct view *view = &annotation->view;
    list_routines(annotation);
    annotation->totals = g_new0(struct cost, view->profile->events.count);
    for (unsigned i = 0; i < annotation->routines->len; i++)
        costs_add(view, annotation->totals, ((struct routine *)annotation->routines->pdata[i])->totals);
    mix_examine_routines(view, annotation->routines, annotation->totals[view->event_id].total);
    describe(annotation);
    check_code(annotation);
    if (view->choice.functions)
        subject_note_copies(view);
    add_listings(annotation);
    view->routines = annotation->routines;
    add_tables(view);
    view->routines = NULL;
    document_sort_findings(view->document);
}

static void annotation_clear(struct annotation *annotation)
{
    sources_clear(&annotation->sources);
    g_clear_pointer(&annotation->routines, g_ptr_array_unref);
    g_clear_pointer(&annotation->calling_routines, g_ptr_array_unref);
    vec_clear(&annotation->listed);
    call_sites_clear(&annotation->calls);
    g_free(annotation->totals);
    g_free(annotation->view.choice.functions);
}

static bool annotate(struct annotation *annotation, GError **error)
{
    struct view *view = &annotation->view;
    struct profile *profile = view->profile;
    if (!profile->costs.count)
        return fail(error, view->options->is_filtered ? "no samples pass the filters"
                           : run_has_only_counters(view->run)
                               ? "there are no samples, only the counts of stat; hotlens -- CMD records samples"
                               : "there are no samples");
    if (!side_events_choose(view, error))
        return false;
    summary_describe_run(view);
    view->document->headlines.count = 1;
    view->document->findings.count = 0; /* they are about the whole run */
    trust_add_caveats(view->document, view->run, SEVERITY_WARNING);
    named_stacks_build(&view->stacks, profile);
    view_select_event(view, leading_event(view));
    if (!annotation->options->subject)
        annotation->subject = subject_choose_hottest(view);
    else if (!subject_choose_named(view, annotation->options->subject, &annotation->subject, error))
        return false;

    annotation->routines = routines_gather(view, NULL);
    call_sites_gather(&annotation->calls, view);
    if (!annotation->routines->len && !annotation->calls.totals && view->choice.functions)
        return fail(error, "%s has no %s of its own; hotlens report --function shows what it calls",
                    annotation->subject, view->event->is_exact ? "cost" : "samples");
    annotate_routines(annotation);
    return true;
}

/* Marks the files that are found, and adds up their costs. */
static void choose_hot_files(struct view *view, struct sources *sources, struct cost *totals)
{
    struct profile *profile = view->profile;
    g_autofree bool *is_listed = g_new0(bool, profile->functions.count);
    ranking rows = rank_functions(view, &(struct table){.column_count = 1});
    VEC_EACH(row, &rows)
        is_listed[row->id] = true;
    vec_clear(&rows);
    VEC_EACH(frame, &profile->frames)
        if (is_listed[frame->function] && frame->file != NO_ID && !view->choice.files[frame->file])
            view->choice.files[frame->file] = sources_file(
                sources, frame->file, profile_module(profile, profile->functions.items[frame->function].module));
    VEC_EACH(cost, &profile->costs)
        if (view_chosen_frames(view, stack_leaf(profile, cost->stack)))
            cost_add(&totals[cost->event], cost->cost);
}

void annotate_hot_files(struct view *view)
{
    if (!view->profile->costs.count)
        return;
    const struct report_options *given = view->options;
    struct report_options options = *given;
    options.threshold = given->has_threshold ? given->threshold : AUTO_THRESHOLD;
    options.context = given->has_context ? given->context : AUTO_CONTEXT;
    options.has_threshold = options.has_context = true;
    view->options = &options;
    view->top = options.top;
    view_select_event(view, leading_event(view));
    g_autofree bool *files = g_new0(bool, view->profile->strings.strings.count);
    view->choice = (struct code_choice){.file = NO_ID, .files = files};

    struct sources sources;
    sources_init(&sources, view, &(struct source_search){.roots = options.source_roots});
    g_autofree struct cost *totals = g_new0(struct cost, view->profile->events.count);
    choose_hot_files(view, &sources, totals);
    describe_counts(view, "Source", totals);
    g_autofree struct cost *whole = whole_costs(view->profile);
    struct listing listing;
    listing_begin(&listing, view, SOURCE_TABLE, "Source", whole);
    struct call_sites calls = {0};
    call_sites_gather(&calls, view);
    source_listing_fill(&listing, &sources, &calls, true);
    call_sites_clear(&calls);
    listing_end(&listing);
    sources_clear(&sources);
    view->choice = (struct code_choice){0};
    view->options = given;
}

struct document *annotate_build(struct run *run, const struct report_options *report,
                                const struct annotate_options *options, GError **error)
{
    struct report_options own = *report;
    own.function = options->subject;
    struct annotation annotation = {{.document = document_new(), .run = run, .profile = &run->profile, .options = &own},
                                    .options = options};
    struct view *view = &annotation.view;

    /* A source file that the user points at need not be where it was built. */
    g_autofree char *folder = options->subject && g_file_test(options->subject, G_FILE_TEST_IS_REGULAR)
                                  ? g_path_get_dirname(options->subject)
                                  : NULL;
    struct source_search search = options->search;
    char *roots[] = {folder, NULL};
    search.roots = search.roots ? search.roots : roots;
    sources_init(&annotation.sources, view, &search);
    if (!annotate(&annotation, error))
        g_clear_pointer(&view->document, document_free);

    annotation_clear(&annotation);
    view_clear(view);
    return view->document;
}

struct document *annotate_function(const struct view *view, uint32_t function, const struct annotate_options *options)
{
    /* A brief annotation keeps to the selected event, so the copy leaves what the view owns as it is. */
    g_assert(view->options->length == REPORT_BRIEF && !view->options->tables);
    struct annotation annotation = {*view, .options = options};
    struct view *own = &annotation.view;
    own->document = document_new();
    sources_init(&annotation.sources, own, &options->search);
    annotation.subject = subject_choose_function(own, function);
    annotation.routines = routines_gather(own, NULL);
    if (annotation.routines->len)
        annotate_routines(&annotation);
    else
        g_clear_pointer(&own->document, document_free);
    annotation_clear(&annotation);
    return own->document;
}
