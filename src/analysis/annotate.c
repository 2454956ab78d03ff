#include "analysis/annotate.h"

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
    TRIED_ROUTINES = 20,
    BRIEF_ROWS = 5,
    FEW_SAMPLES = 100,
    AUTO_CONTEXT = 8, /* as in callgrind_annotate, like the next */
};

static const double AUTO_THRESHOLD = 0.99;

#define SOURCE_TABLE "source"
#define CODE_TABLE "disassembly"

static const struct table_kind *const kinds[] = {&lines_table, &instructions_table, &mix_table, &loops_table};

struct annotation {
    struct view view;
    const struct annotate_options *options;
    struct sources sources;
    GPtrArray *routines;
    struct cost *totals; /* of the chosen code, for each event */
    const char *subject;
};

bool annotate_check_tables(char *const *tables, GError **error)
{
    const char *ids[G_N_ELEMENTS(kinds) + 4] = {SOURCE_TABLE, CODE_TABLE, [G_N_ELEMENTS(kinds) + 2] = "all"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        ids[i + 2] = kinds[i]->id;
    return report_check_ids(tables, ids, error);
}

static void choose_no_functions(struct view *view)
{
    view->has_choice = true;
    view->choice = (struct code_choice){g_new0(bool, view->profile->functions.count), view->profile->functions.count,
                                        .file = NO_ID};
}

static void choose_function(struct annotation *annotation, uint32_t function)
{
    choose_no_functions(&annotation->view);
    annotation->view.choice.functions[function] = true;
    annotation->subject = profile_function_name(annotation->view.profile, function);
}

/* An ordinary user cannot read the kernel's code, and has come to see some; but not of a trifle. */
static void choose_hottest(struct annotation *annotation)
{
    struct view *view = &annotation->view;
    if (view->event->is_exact) {
        choose_function(annotation, hottest_function(view, &(struct cost){0}));
        return;
    }
    g_autoptr(GPtrArray) routines = routines_gather(view, NULL);
    const struct routine *hottest = routines->pdata[0];
    const struct routine *chosen = NULL;
    for (unsigned i = 0; i < MIN(routines->len, TRIED_ROUTINES) && !chosen; i++) {
        struct routine *routine = routines->pdata[i];
        if (routine->totals[view->event_id].total < hottest->totals[view->event_id].total / 4)
            break;
        const struct location *sampled = &view->profile->locations.items[routine->hits.items->location];
        if (location_frames(view->profile, sampled)->line || routine_decode(view, routine))
            chosen = routine;
    }
    if (chosen && chosen != hottest)
        document_add_finding(
            view->document, "hottest_unreadable", SEVERITY_WARNING,
            document_text(view->document, "%s is hotter, with %s of %s, but its code cannot be read",
                          profile_function_name(view->profile, hottest->function),
                          text_percent(view_share(view, hottest->totals[view->event_id]).real).text, view->event->name),
            document_text(view->document, "%s", hottest->problem->message), "name it to see its sampled addresses");
    choose_function(annotation, (chosen ? chosen : hottest)->function);
}

static bool is_ending_of(const char *ending, const char *path)
{
    const char *rest = g_str_has_suffix(path, ending) ? path + strlen(path) - strlen(ending) : NULL;
    return rest && (rest == path || rest[-1] == '/');
}

/* The sampled files that `wanted` may mean: those that end with it or, if it is a file here, that it shares the longest
 * ending with. */
static GPtrArray *match_files(const struct profile *profile, const char *wanted)
{
    g_autofree char *here = g_file_test(wanted, G_FILE_TEST_IS_REGULAR) ? g_canonicalize_filename(wanted, NULL) : NULL;
    g_autofree bool *was_seen = g_new0(bool, profile->strings.strings.count);
    GPtrArray *paths = g_ptr_array_new();
    unsigned best = 1;
    VEC_EACH(frame, &profile->frames) {
        if (frame->file == NO_ID || was_seen[frame->file])
            continue;
        was_seen[frame->file] = true;
        const char *path = string_pool_text(&profile->strings, frame->file);
        unsigned score = here ? path_common_ending(here, path) : is_ending_of(wanted, path);
        if (score > best)
            g_ptr_array_set_size(paths, 0);
        best = MAX(best, score);
        if (score == best)
            g_ptr_array_add(paths, (char *)path);
    }
    return paths;
}

/* Compilers split and copy a function, under its name with an ending. In Go's names a dot means something else. */
static bool is_copy_name(const char *name, const char *stem)
{
    static const char *const endings[] = {"cold", "part.", "isra.", "constprop.", "lto_priv.", "llvm.", "specialized."};
    for (size_t i = 0; g_str_has_prefix(name, stem) && i < G_N_ELEMENTS(endings); i++)
        if (g_str_has_prefix(name + strlen(stem), endings[i]))
            return true;
    return false;
}

static void note_copies(struct view *view)
{
    const struct function *functions = view->profile->functions.items;
    size_t count = view->choice.function_count;
    size_t chosen = 0;
    while (!view->choice.functions[chosen])
        chosen++;
    const char *name = functions[chosen].linkage_name;
    g_autofree char *stem = g_strconcat(name, ".", NULL);
    g_autofree struct cost *self = NULL;
    struct cost sum = {0};
    uint32_t hottest = NO_ID;
    for (uint32_t id = 0; id < count; id++) {
        if (functions[id].module != functions[chosen].module || !is_copy_name(functions[id].linkage_name, stem))
            continue;
        self = self ? self : self_by_outer_function(view);
        cost_add(&sum, self[id]);
        hottest = hottest == NO_ID || self[id].total > self[hottest].total ? id : hottest;
    }
    if (!sum.total)
        return;
    struct document *document = view->document;
    document_add_finding(document, "other_copies", SEVERITY_INFO,
                         document_text(document, "The compiler's copies and parts of it have another %s of %s",
                                       text_percent(view_share(view, sum).real).text, view->event->name),
                         document_text(document, "the hottest is %s", functions[hottest].linkage_name),
                         "annotate that, or the source file, which adds them up");
}

static bool choose_named(struct annotation *annotation, const char *wanted, GError **error)
{
    struct view *view = &annotation->view;
    struct profile *profile = view->profile;
    g_autoptr(GPtrArray) paths = match_files(profile, wanted);
    if (paths->len == 1) {
        annotation->subject = paths->pdata[0];
        view->has_choice = true;
        view->choice.file = string_pool_id(&profile->strings, annotation->subject);
        return true;
    }
    if (paths->len) {
        g_ptr_array_add(paths, NULL);
        g_autofree char *list = g_strjoinv("\n  ", (char **)paths->pdata);
        return fail(error, "'%s' could be several files:\n  %s", wanted, list);
    }
    if (!view_choose_function(view, error)) {
        if (!view->chosen_name && strchr(wanted, '.')) {
            g_clear_error(error);
            fail(error, "no %s function or source file is called '%s'; files are known for code built with -g",
                 view->event->is_exact ? "counted" : "sampled", wanted);
        }
        return false;
    }
    annotation->subject = view->chosen_name;
    choose_no_functions(view);
    for (uint32_t function = 0; function < profile->functions.count; function++)
        view->choice.functions[function] = view_is_chosen(view, function);
    return true;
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
        has_skid |= event->has_skid && cost.samples;
        const char *text =
            document_text(document, "%s of %s, in %s sample%s, without its calls",
                          text_percent(share_value(cost.total, event->cost.total).real).text, event->name,
                          text_with_commas(cost.samples).text, cost.samples == 1 ? "" : "s");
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
    struct routine *routine = annotation->routines->len ? annotation->routines->pdata[0] : NULL;
    uint64_t samples = annotation->totals[view->event_id].samples;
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
    const char *const *asked = (const char *const *)view->options->tables;
    return asked ? g_strv_contains(asked, id) || g_strv_contains(asked, "all") : is_usual;
}

static void add_listings(struct annotation *annotation)
{
    struct view *view = &annotation->view;
    const struct annotate_options *options = annotation->options;
    bool is_for_reading = view->options->length != REPORT_FULL;
    bool is_whole = options->is_whole || !is_for_reading;
    g_autofree struct cost *of_run = whole_costs(view->profile);
    const struct cost *whole = view->choice.functions ? annotation->totals : of_run;
    g_autofree struct cost *with_calls = g_memdup2(whole, view->profile->events.count * sizeof *whole);
    const char *title = view->choice.functions ? "Source, in shares of the function" : "Source";
    for (size_t arc = 0; view->choice.functions && arc < view->profile->arcs.list.count; arc++) {
        if (view_has_location(view, view->profile->arcs.list.items[arc].site) &&
            !arc_graph_may_overlap(&view->graph, view->profile, arc)) {
            arc_add_costs(view->profile, arc, with_calls);
            title = "Source, in shares of the function with its calls";
        }
    }

    /* It is made even if it is not shown, for what it finds wrong with the sources. */
    struct listing listing;
    listing_begin(&listing, view, SOURCE_TABLE, title, with_calls);
    if (!options->hides_source)
        source_listing_fill(&listing, &annotation->sources, is_whole);
    if (!is_wanted(view, SOURCE_TABLE, is_for_reading && table_row_count(listing.table)))
        g_ptr_array_remove(view->document->tables, listing.table);
    listing_end(&listing);

    bool has_addresses = annotation->routines->len && !routine_lacks_addresses(annotation->routines->pdata[0]);
    if (!is_wanted(view, CODE_TABLE, is_for_reading && view->choice.functions && has_addresses))
        return;
    listing_begin(&listing, view, CODE_TABLE,
                  view->choice.functions ? "Instructions, in shares of the function" : "Instructions", whole);
    size_t count = is_whole ? annotation->routines->len : MIN(annotation->routines->len, LISTED_ROUTINES);
    for (size_t i = 0; i < count; i++)
        code_listing_add(&listing, options->hides_source ? NULL : &annotation->sources, annotation->routines->pdata[i],
                         is_whole);
    listing.table->omitted_rows = annotation->routines->len - count;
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

static void annotate_routines(struct annotation *annotation)
{
    struct view *view = &annotation->view;
    annotation->totals = g_new0(struct cost, view->profile->events.count);
    for (unsigned i = 0; i < annotation->routines->len; i++)
        costs_add(view, annotation->totals, ((struct routine *)annotation->routines->pdata[i])->totals);
    mix_examine_routines(view, annotation->routines, annotation->totals[view->event_id].total);
    describe(annotation);
    check_code(annotation);
    if (view->choice.functions)
        note_copies(view);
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
        choose_hottest(annotation);
    else if (!choose_named(annotation, annotation->options->subject, error))
        return false;

    annotation->routines = routines_gather(view, NULL);
    if (!annotation->routines->len && view->choice.functions)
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
    source_listing_fill(&listing, &sources, true);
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
    choose_function(&annotation, function);
    annotation.routines = routines_gather(own, NULL);
    if (annotation.routines->len)
        annotate_routines(&annotation);
    else
        g_clear_pointer(&own->document, document_free);
    annotation_clear(&annotation);
    return own->document;
}
