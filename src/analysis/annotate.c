#include "analysis/annotate.h"

#include "analysis/call_tables.h"
#include "analysis/code_listing.h"
#include "analysis/code_tables.h"
#include "analysis/instruction_table.h"
#include "analysis/mix.h"
#include "analysis/mix_findings.h"
#include "analysis/source_listing.h"
#include "analysis/summary.h"
#include "analysis/trust.h"
#include "base/error.h"
#include "base/text.h"

enum {
    LISTED_ROUTINES = 3, /* of the many that a function may be inlined into */
    TRIED_ROUTINES = 20,
    BRIEF_ROWS = 5,
    FEW_SAMPLES = 100,
};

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

/* An ordinary user cannot read the kernel's code, and has come to see some. */
static void choose_hottest(struct annotation *annotation)
{
    struct view *view = &annotation->view;
    g_autoptr(GPtrArray) routines = routines_gather(view, NULL);
    const struct routine *hottest = routines->pdata[0];
    const struct routine *chosen = NULL;
    for (unsigned i = 0; i < MIN(routines->len, TRIED_ROUTINES) && !chosen; i++) {
        struct routine *routine = routines->pdata[i];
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
    uint32_t function = (chosen ? chosen : hottest)->function;
    choose_no_functions(view);
    view->choice.functions[function] = true;
    annotation->subject = profile_function_name(view->profile, function);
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
            fail(error, "no sampled function or source file is called '%s'; files are known for code built with -g",
                 wanted);
        }
        return false;
    }
    annotation->subject = view->chosen_name;
    choose_no_functions(view);
    for (uint32_t function = 0; function < profile->functions.count; function++)
        view->choice.functions[function] = profile_function_name(profile, function) == view->chosen_name;
    return true;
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
        if (!event->cost.samples)
            continue;
        has_skid |= event->has_skid && cost.samples;
        const char *text = document_text(
            document, "%s of %s, in %s sample%s", text_percent(share_value(cost.total, event->cost.total).real).text,
            event->name, text_with_commas(cost.samples).text, cost.samples == 1 ? "" : "s");
        vec_push(&document->headlines, (struct headline){label, text});
        label = "";
    }
    document_add_fact(document, "skid", FLAG_VALUE(has_skid));
    if (has_skid)
        document_add_finding(document, "skid", SEVERITY_INFO,
                             "Samples may have skid: one mostly lands just after the instruction that was slow", NULL,
                             "hotlens mem is exact where the CPU allows, and so is record -e cycles:pp on x86");
}

static void check_code(struct annotation *annotation)
{
    struct view *view = &annotation->view;
    struct document *document = view->document;
    struct routine *routine = annotation->routines->len ? annotation->routines->pdata[0] : NULL;
    uint64_t samples = annotation->totals[view->event_id].samples;
    if (samples && samples < FEW_SAMPLES && view->run->sample_records)
        document_add_finding(document, "few_samples", SEVERITY_WARNING, "There are too few samples for exact shares",
                             NULL, "give the program more work, or sample faster with -F 10000");
    if (!routine || !view->choice.functions)
        return;
    if (!routine_decode(view, routine))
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
    g_autofree struct cost *whole = g_new(struct cost, view->profile->events.count);
    for (size_t event = 0; event < view->profile->events.count; event++)
        whole[event] = view->choice.functions ? annotation->totals[event] : view->profile->events.items[event].cost;

    /* It is made even if it is not shown, for what it finds wrong with the sources. */
    struct listing listing;
    listing_begin(&listing, view, SOURCE_TABLE, view->choice.functions ? "Source, in shares of the function" : "Source",
                  whole);
    if (!options->hides_source)
        source_listing_fill(&listing, &annotation->sources, is_whole);
    if (!is_wanted(view, SOURCE_TABLE, is_for_reading && table_row_count(listing.table)))
        g_ptr_array_remove(view->document->tables, listing.table);
    listing_end(&listing);

    if (!is_wanted(view, CODE_TABLE, is_for_reading && view->choice.functions))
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
            if (view->profile->events.items[event].cost.samples && (!is_brief || event == main_event)) {
                view_select_event(view, event);
                kind->fill(view, table);
            }
        }
        if (is_brief && !table_row_count(table))
            g_ptr_array_remove(view->document->tables, table);
    }
}

static bool annotate(struct annotation *annotation, GError **error)
{
    struct view *view = &annotation->view;
    struct profile *profile = view->profile;
    if (!profile->costs.count)
        return fail(error, view->options->is_filtered ? "no samples pass the filters" : "there are no samples");
    summary_describe_run(view);
    view->document->headlines.count = 1;
    view->document->findings.count = 0; /* they are about the whole run */
    trust_add_caveats(view->document, view->run, SEVERITY_WARNING);
    named_stacks_build(&view->stacks, profile);
    view_select_event(view, view_main_event(view));
    if (!annotation->options->subject)
        choose_hottest(annotation);
    else if (!choose_named(annotation, annotation->options->subject, error))
        return false;

    annotation->routines = routines_gather(view, NULL);
    if (!annotation->routines->len && view->choice.functions)
        return fail(error, "%s has no samples of its own; hotlens report --function shows what it calls",
                    annotation->subject);
    annotation->totals = g_new0(struct cost, profile->events.count);
    for (unsigned i = 0; i < annotation->routines->len; i++)
        costs_add(view, annotation->totals, ((struct routine *)annotation->routines->pdata[i])->totals);
    mix_examine_routines(view, annotation->routines, annotation->totals[view->event_id].total);
    describe(annotation);
    check_code(annotation);
    add_listings(annotation);
    add_tables(view);
    document_sort_findings(view->document);
    return true;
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

    sources_clear(&annotation.sources);
    g_clear_pointer(&annotation.routines, g_ptr_array_unref);
    g_free(annotation.totals);
    g_free(view->choice.functions);
    view_clear(view);
    return view->document;
}
