#include "cli/presentation.h"

#include "analysis/thresholds.h"
#include "pmu/data.h"
#include "render/render.h"

enum {
    PAGE_ROWS = 100000 /* of a table for each event, unless --top is given */
};

static const char *const format_names[] = {"text", "json", "csv", "markdown", "html", NULL};

const struct option_spec format_options[] = {
    OPTION_HEADING("Report"),
    {"format", 0, "FORMAT", .help = "text (the default), json, csv, markdown or html", .choices = format_names},
    {0},
};

static bool take_percent(void *field, const char *text, GError **error)
{
    return (parse_percentage(text, field) && *(double *)field <= 1) ||
           fail_as(error, ERROR_USAGE, "'%s' is not a percentage", text);
}

/* "D1mr", or with a threshold of its own "D1mr:90". */
static bool take_sort_event(struct report_options *options, const char *text, GError **error)
{
    const char *colon = strrchr(text, ':');
    struct event_key key = {0};
    if (colon && !take_percent(&key.threshold, colon + 1, error))
        return false;
    key.name = colon ? g_strndup(text, (size_t)(colon - text)) : g_strdup(text);
    options->has_threshold |= key.threshold > 0;
    vec_push(&options->sort_events, key);
    return true;
}

static const char *const sort_keys[] = {"sym", "symbol",  "dso",     "comm",     "pid", "tid",
                                        "cpu", "srcfile", "srcline", "overhead", NULL};

/* perf's keys choose the table that holds them. Beside `symbol`, the others are its context. Any other word is an event
 * of exact counts, as for callgrind_annotate. */
static bool take_sort_keys(void *field, const char *text, GError **error)
{
    static const char *const tables[] = {"functions", "functions", "modules", "processes", "threads",
                                         "threads",   "cpus",      "files",   "lines",     NULL};
    struct report_options *options = field;
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    for (char **word = words; *word; word++) {
        unsigned key;
        if (!parse_choice(*word, sort_keys, &key, NULL) && !take_sort_event(options, *word, error))
            return false;
        if (sort_keys[key] && tables[key])
            append_word(&options->tables, tables[key]);
    }
    return true;
}

/* perf's columns are its sort keys, and the figures. */
static bool take_fields(void *field, const char *text, GError **error)
{
    struct report_options *options = field;
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    for (char **word = words; *word; word++) {
        const char *name = *word + (**word == '+');
        unsigned key;
        if (g_str_equal(name, "sample"))
            options->shows_samples = true;
        else if (!words_have("overhead_children period", name) &&
                 !(parse_choice(name, sort_keys, &key, error) &&
                   (*text == '+' || take_sort_keys(options, name, error))))
            return false;
    }
    return true;
}

static bool take_hierarchy(void *field, G_GNUC_UNUSED const char *text, GError **error)
{
    return take_sort_keys(field, "comm,dso,sym", error);
}

static bool take_symbol(void *field, const char *text, GError **error)
{
    bool is_list = text[strcspn(text, ",(<")] == ',';
    return is_list ? fail_as(error, ERROR_USAGE, "give one function at a time, or choose rows with hotlens query")
                   : take_text(field, text, error);
}

/* perf's report -g, of which only the direction matters here. */
static bool take_graph_style(void *field, const char *text, GError **error)
{
    struct report_options *options = field;
    if (text && !g_regex_match_simple("^(none|graph|flat|fractal|folded|calle[re]|[0-9])", text, 0, 0))
        return fail_as(error, ERROR_USAGE, "'%s' is not caller, callee or none", text);
    options->graph = text && strstr(text, "none")     ? GRAPH_NONE
                     : text && strstr(text, "callee") ? GRAPH_CALLEES_FIRST
                                                      : GRAPH_CALLERS_FIRST;
    return true;
}

static bool take_no(void *field, const char *text, GError **error)
{
    bool is_valid = take_yes_no(field, text, error);
    *(bool *)field = !*(bool *)field;
    return is_valid;
}

static bool take_threshold(void *field, const char *text, GError **error)
{
    struct report_options *options = field;
    options->has_threshold = true;
    return take_percent(&options->threshold, text, error);
}

static bool take_context(void *field, const char *text, GError **error)
{
    struct report_options *options = field;
    options->has_context = true;
    return g_ascii_string_to_unsigned(text, 10, 0, INT32_MAX, &options->context, NULL) ||
           fail_as(error, ERROR_USAGE, "'%s' is not a number of lines", text);
}

static const char *const tree_side_names[] = {"none", "caller", "calling", "both", NULL};

#define FIELD(name) offsetof(struct report_options, name)

const struct option_spec table_options[] = {
    {"table", 0, "ID,...", take_words, FIELD(tables), .help = "only these tables, or all; a wrong ID lists them"},
    {"top", 0, "N", take_count, FIELD(top), .help = "only the top N rows of each table, for each event"},
    {"percent-limit", 0, "PERCENT", take_percent, FIELD(least_share), .help = "leave out rows below this share"},
    {"function", 0, "NAME", take_text, FIELD(function), .help = "show the callers and callees of this function"},
    {"children", 0, NULL, take_flag, FIELD(by_inclusive), .help = "order by inclusive cost instead of self cost"},
    {"no-children", 0, NULL, take_flag, FIELD(hides_inclusive), .help = "leave out inclusive cost"},
    {"show-nr-samples", 'n', NULL, take_flag, FIELD(shows_samples), .help = "show the number of samples"},
    {"sort", 's', "KEY,...", take_sort_keys, 0, .help = "by sym, dso, comm, cpu or srcline as in perf, or by an event",
     .choices = sort_keys},
    {"stdio", .take = take_nothing},
    {0},
};

const struct option_spec row_options[] = {
    {"table", 0, "ID,...", take_words, FIELD(tables), .help = "only these tables, or all; a wrong ID lists them"},
    {"top", 0, "N", take_count, FIELD(top), .help = "only the top N rows of each table or listing"},
    {"percent-limit", 0, "PERCENT", take_percent, FIELD(least_share), .help = "leave out rows below this share"},
    {"show-nr-samples", 'n', NULL, take_flag, FIELD(shows_samples), .help = NULL},
    {"stdio", .take = take_nothing},
    {0},
};

static bool take_thresholds(void *field, const char *path, GError **error)
{
    g_clear_pointer((char **)field, g_free);
    size_t size;
    if (!g_file_get_contents(path, field, &size, error))
        return false;
    return size == strlen(*(char **)field) ? thresholds_check(*(char **)field, error)
                                           : fail_as(error, ERROR_USAGE, "%s is not UTF-8 text", path);
}

const struct option_spec diagnosis_options[] = {
    OPTION_HEADING("Counters"),
    {"thresholds", 0, "FILE", take_thresholds, FIELD(thresholds), .help = "judge counts by the limits in FILE"},
    {"slots", 0, "N", take_count, FIELD(slots), .help = "the core's issue slots a cycle, where they are not known"},
    {0},
};

const struct option_spec graph_options[] = {
    {"call-graph", 'g', "[ORDER]", take_graph_style, 0,
     .help = "the tree to show: caller (the default), callee or none"},
    {"mem-mode", 0, NULL, take_flag, FIELD(is_about_memory),
     .help = "the memory report: levels, latency, data, sharing"},
    {"symbols", 'S', "NAME", take_symbol, FIELD(function), .help = NULL},
    {"fields", 'F', "KEY,...", .take = take_fields},
    {"hierarchy", 'H', .take = take_hierarchy},
    /* perf's. What they ask for is the default here. */
    {"full-source-path", .take = take_nothing},
    {"quiet", 'q', .take = take_nothing},
    {"verbose", 'v', .take = take_nothing},
    {"inverted", 'G', .take = take_nothing},
    {"header", .take = take_nothing},
    {"show-total-period", .take = take_nothing},
    {0},
};

const struct option_spec exact_options[] = {
    OPTION_HEADING("Exact counts, as in callgrind_annotate"),
    {"threshold", 0, "PERCENT", take_threshold, 0, .help = "list rows until they hold this much of the cost"},
    {"inclusive", 0, "yes|no", take_yes_no, FIELD(by_inclusive), .help = "the same as --children",
     .choices = no_or_yes},
    {"tree", 0, "SIDES", .offset = FIELD(tree), .help = "show each function with its calls: caller, calling or both",
     .choices = tree_side_names},
    {"auto", 0, "yes|no", take_yes_no, FIELD(annotates_sources),
     .help = "add the annotated source of the listed functions", .choices = no_or_yes},
    {"include", 'I', "DIR", take_words, FIELD(source_roots), .help = "look for that source under DIR"},
    {"show-percs", 0, "yes|no", take_no, FIELD(hides_shares), .help = NULL},
    {0},
};

const struct option_spec exact_listing_options[] = {
    {"show", 0, "EVENT,...", take_words, FIELD(shown_events), .help = "of exact counts, these events as columns"},
    {"context", 0, "N", take_context, 0, .help = "of a source file, only N lines around those that have a cost"},
    {0},
};

void presentation_clear(struct presentation *presentation)
{
    VEC_EACH(key, &presentation->report.sort_events)
        g_free(key->name);
    vec_clear(&presentation->report.sort_events);
    for (size_t class = 0; class < CORE_CLASS_COUNT; class ++)
        vec_clear(&presentation->report.cores[class]);
    g_strfreev(presentation->report.shown_events);
    g_strfreev(presentation->report.source_roots);
    g_strfreev(presentation->report.tables);
    g_free(presentation->report.thresholds);
    g_strfreev(presentation->code.search.maps);
    g_strfreev(presentation->code.search.roots);
}

bool presentation_settle(struct presentation *presentation, enum report_length text_length, GError **error)
{
    struct report_options *report = &presentation->report;
    report->length = format_is_brief(presentation->format) ? text_length : REPORT_FULL;
    report->annotates_sources &= !presentation->code.hides_source;
    if (presentation->format == FORMAT_HTML && !report->top)
        report->top = PAGE_ROWS;
    /* A misspelt key should not wait for the end of a run, whose events can only be Callgrind's. */
    VEC_EACH(key, &report->sort_events)
        if (text_length == REPORT_SCREEN && !g_ascii_isupper(key->name[0]))
            return fail_as(error, ERROR_USAGE, "--sort: '%s' is neither one of perf's keys nor an event", key->name);
    if (report->tree != TREE_NONE)
        append_word(&report->tables, "call_graph");
    /* A spreadsheet takes one table. */
    report->wants_main_table =
        presentation->format == FORMAT_CSV && !report->tables && !report->function && !report->is_about_memory;
    if (presentation->format == FORMAT_CSV && !report->tables)
        take_words(&report->tables,
                   report->function          ? "callers,callees"
                   : report->is_about_memory ? "memory_instructions"
                                             : "functions",
                   NULL);
    return report_check_tables(report->tables, error);
}

void present(const struct document *document, enum format format, FILE *out)
{
    struct text_style style = text_style_for(out);
    if (format == FORMAT_JSON)
        render_json(document, out);
    else if (format == FORMAT_CSV)
        render_csv(document, out);
    else if (format == FORMAT_MARKDOWN)
        render_markdown(document, out);
    else
        render_text(document, &style, out);
}
