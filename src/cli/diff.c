#include "analysis/page/paths.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/diff_files.h"
#include "cli/diff_run.h"
#include "cli/kept_recording.h"
#include "cli/page_output.h"
#include "render/value.h"

#include <unistd.h>

enum {
    EXIT_ABOVE_LIMIT = 3,
    DEFAULT_BUDGET_SECONDS = 30,
};

struct diff_settings {
    struct diff_options options;
    struct run_plan plan;
    char **paths[SIDE_COUNT];
    bool runs_commands;
    bool is_folded;
};

static void diff_settings_clear(struct diff_settings *settings)
{
    VEC_EACH(gate, &settings->options.gates)
        g_free(gate->name);
    vec_clear(&settings->options.gates);
    EACH_SIDE(side)
        g_strfreev(settings->paths[side]);
}

typedef struct diff_settings diff_settings;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(diff_settings, diff_settings_clear)

static bool take_percentage(void *field, const char *text, GError **error)
{
    return (parse_percentage(text, field) && *(double *)field < 1e6) ||
           fail_as(error, ERROR_USAGE, "'%s' is not a percentage, such as 2%%", text);
}

static bool take_gate(void *field, const char *text, GError **error)
{
    struct diff_options *options = field;
    const char *sign = strrchr(text, '=');
    struct gate gate = {0};
    if (!take_percentage(&gate.limit, sign ? sign + 1 : text, error))
        return false;
    gate.name = sign ? g_strndup(text, (size_t)(sign - text)) : NULL;
    vec_push(&options->gates, gate);
    return sign != text || fail_as(error, ERROR_USAGE, "the name is empty");
}

static bool take_file(void *field, const char *text, G_GNUC_UNUSED GError **error)
{
    append_word(field, text);
    return true;
}

#define FIELD(name) offsetof(struct diff_settings, name)

static const struct option_spec diff_specs[] = {
    {"before", 0, "FILE...", take_file, FIELD(paths[BEFORE]), .help = "runs before the change, a file or folder each"},
    {"after", 0, "FILE...", take_file, FIELD(paths[AFTER]), .help = "runs after it"},
    {"run", 0, NULL, take_flag, FIELD(runs_commands),
     .help = "A and B are commands: run them in turn until it is clear"},
    {"with", 0, "'TOOL...'", take_text, FIELD(plan.tool),
     .help = "measure them with count, stat, trace, ..., and its options"},
    {"budget", 0, "TIME", take_duration, FIELD(plan.budget_ns), .help = "stop running after TIME (30s)"},
    {"runs", 0, "N", take_count, FIELD(plan.runs), .help = "run each exactly N times instead"},
    {"keep", 0, "DIR", take_text, FIELD(plan.keep), .help = "keep the recordings in DIR/before and DIR/after"},
    {"fail-above", 0, "LIMIT", take_gate, FIELD(options),
     .help = "exit 3 beyond 2% in total, or NAME=2% for a function, zone or event; may be repeated"},
    {"tolerance", 0, "PERCENT", take_percentage, FIELD(options.tolerance),
     .help = "what still counts as the same (2%)"},
    {"noise", 0, "PERCENT", take_percentage, FIELD(options.noise),
     .help = "assumed between runs, if they are under five (10%)"},
    {"folded", 0, NULL, take_flag, FIELD(is_folded), .help = "print each stack with both costs, as difffolded.pl does"},
    {0},
};

static const struct option_spec report_specs[] = {
    {"function", 0, "NAME", take_text, offsetof(struct report_options, function),
     .help = "compare this function's lines and instructions too"},
    {"children", 0, NULL, take_flag, offsetof(struct report_options, by_inclusive),
     .help = "compare functions with all that they call"},
    {"no-children", .take = take_nothing},
    {0},
};

/* So that a shell's pattern can follow --before and --after. The result's words are in `words`. */
static char **spread_file_lists(int argc, char **argv, GPtrArray *words)
{
    const char *list = NULL;
    for (int i = 0; i < argc; i++) {
        bool starts_list = strcmp(argv[i], "--before") == 0 || strcmp(argv[i], "--after") == 0;
        bool is_option = argv[i][0] == '-' && argv[i][1];
        if (list && !is_option && argv[i - 1] != list)
            g_ptr_array_add(words, (char *)list);
        list = starts_list ? argv[i] : is_option ? NULL : list;
        g_ptr_array_add(words, argv[i]);
    }
    g_ptr_array_add(words, NULL);
    return (char **)words->pdata;
}

static bool choose_sides(struct diff_settings *settings, struct input_settings *input, char **operands, GError **error)
{
    struct run_plan *plan = &settings->plan;
    for (char **word = operands; *word; word++)
        append_word(&input->paths, *word);
    unsigned count = input->paths ? g_strv_length(input->paths) : 0;
    if (settings->paths[BEFORE] || settings->paths[AFTER]) {
        if (count || settings->runs_commands || !settings->paths[BEFORE] || !settings->paths[AFTER])
            return fail_as(error, ERROR_USAGE, "--before and --after go together, in place of A and B");
    } else if (settings->runs_commands) {
        EACH_SIDE(side)
            plan->commands[side] = count == SIDE_COUNT ? input->paths[side] : NULL;
        return count == SIDE_COUNT ||
               fail_as(
                   error, ERROR_USAGE,
                   "--run takes two commands, each in quotes with its arguments: --run './old input' './new input'");
    } else if (count > SIDE_COUNT) {
        return fail_as(error, ERROR_USAGE, "give two files, or several runs a side with --before and --after");
    } else {
        /* As in perf, a single file is the later one. */
        const char *name =
            access(DEFAULT_FILE, F_OK) != 0 && access("perf.data", F_OK) == 0 ? "perf.data" : DEFAULT_FILE;
        g_autofree char *old = g_strconcat(name, ".old", NULL);
        const char *later = count ? input->paths[count - 1] : name;
        const char *earlier = !count && !holds_only_counts(later) && has_recording_behind(old) ? KEPT_FILE : old;
        append_word(&settings->paths[BEFORE], count == SIDE_COUNT ? input->paths[BEFORE] : earlier);
        append_word(&settings->paths[AFTER], later);
    }
    if (plan->tool || plan->keep || plan->runs || plan->budget_ns)
        return fail_as(error, ERROR_USAGE, "--with, --budget, --runs and --keep go with --run");
    return input_choose_files(input, settings->paths[BEFORE], error) &&
           input_choose_files(input, settings->paths[AFTER], error);
}

static bool settle(struct diff_settings *settings, struct presentation *presentation, struct input_settings *input,
                   GError **error)
{
    struct report_options *report = &presentation->report;
    report->length = format_is_brief(presentation->format) && !settings->is_folded ? REPORT_BRIEF : REPORT_FULL;
    if (settings->is_folded) {
        g_clear_pointer(&report->tables, g_strfreev);
        append_word(&report->tables, DIFF_PATHS_TABLE);
    } else if (presentation->format == FORMAT_HTML && !report->tables) {
        append_word(&report->tables, "all");
    }
    VEC_EACH(gate, &settings->options.gates)
        if (!gate->name)
            gate->name = g_strdup(report->function);
    report->cpu_model = input->cpu_model;
    settings->options.draws_paths = presentation->format == FORMAT_HTML && !settings->is_folded;
    settings->options.keeps_mangled_names = input->keeps_mangled_names;
    settings->plan.needs_stacks = diff_needs_stacks(&settings->options);
    input->read.skips_stacks = !settings->plan.needs_stacks;
    if (!settings->plan.budget_ns)
        settings->plan.budget_ns = DEFAULT_BUDGET_SECONDS * NS_PER_SECOND;
    return diff_check_tables(report->tables, error);
}

static void print_folded(const struct table *paths, FILE *out)
{
    size_t depth_column = table_column_position(paths, "depth");
    size_t name_column = table_column_position(paths, "function");
    size_t cost_column = table_column_position(paths, "self_before");
    g_autoptr(GString) stack = g_string_new(NULL);
    VEC(size_t) ends = {0}; /* of the stack's text above each depth */
    for (size_t row = 0; row < table_row_count(paths); row++) {
        const struct value *cells = table_row(paths, row);
        size_t depth = (size_t)cells[depth_column].integer;
        vec_extend_to(&ends, depth + 2);
        g_assert(ends.items);
        g_string_append(g_string_truncate(stack, ends.items[depth]), depth ? ";" : "");
        size_t start = stack->len;
        text_append_printable(stack, cells[name_column].text);
        g_strdelimit(stack->str + start, ";", ':');
        ends.items[depth + 1] = stack->len;
        if (cells[cost_column].number || cells[cost_column + 1].number)
            fprintf(out, "%s %s %s\n", stack->str, value_exact(cells[cost_column]).text,
                    value_exact(cells[cost_column + 1]).text);
    }
    vec_clear(&ends);
}

/* The call paths go into the page as a drawing, which has a limit to its size, and not as a table. */
static bool deliver_page(struct document *document, const struct presentation *presentation, const char *path,
                         GError **error)
{
    g_auto(visual_page) page = page_of_report(document);
    for (unsigned i = document->tables->len; i-- > 0;) {
        if (strcmp(((struct table *)document->tables->pdata[i])->id, DIFF_PATHS_TABLE) == 0) {
            paths_draw(page.drawings, document->tables->pdata[i]);
            g_ptr_array_remove_index(document->tables, i);
        }
    }
    return page_deliver(&page, presentation, path, stdout, error);
}

static bool deliver(struct document *document, const struct diff_settings *settings,
                    const struct presentation *presentation, const char *path, GError **error)
{
    if (!settings->is_folded)
        return presentation->format == FORMAT_HTML ? deliver_page(document, presentation, path, error)
                                                   : report_deliver(document, NULL, presentation, path, stdout, error);
    FILE *out = output_open(path, error);
    if (out)
        print_folded(document->tables->pdata[0], out);
    return out && output_close(out, path, error);
}

int cmd_diff(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens diff [OPTION...] [A B]\n"
        "       hotlens diff [OPTION...] --before FILE... --after FILE...\n"
        "       hotlens diff [OPTION...] --run 'CMD A' 'CMD B'",
        .description = "Says whether B is better or worse than A, and where, with an interval and a verdict for each "
                       "change.\nWithout files, it compares " DEFAULT_FILE ".old with " DEFAULT_FILE "."};
    g_auto(input_settings) input = {0};
    g_auto(presentation_settings) presentation = {0};
    g_auto(diff_settings) settings = {
        .options = {&presentation.report, &input.read.filter, .tolerance = DIFF_TOLERANCE, .noise = DIFF_NOISE}};
    const struct option_group groups[] = {{diff_specs, &settings},
                                          {report_specs, &presentation.report},
                                          {format_options, &presentation.format},
                                          {page_options, &presentation},
                                          {row_options, &presentation.report},
                                          {input_options, &input},
                                          {0}};
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    argv = spread_file_lists(argc, argv, words);
    char **operands = options_parse(&usage, groups, (int)words->len - 1, argv, error);
    if (!operands || !choose_sides(&settings, &input, operands, error) ||
        !settle(&settings, &presentation, &input, error))
        return 0;

    g_autoptr(run_comparison) comparison = comparison_new(&settings.options);
    struct diff_outcome outcome;
    bool has_runs = settings.runs_commands
                        ? diff_run(&settings.plan, &input, comparison, error)
                        : diff_add_files(settings.paths, &input, &settings.options, comparison, error);
    if (!has_runs || !comparison_judge(comparison, &outcome, error))
        return 0;
    g_autoptr(report_document) document = comparison_document(comparison);
    if (!deliver(document, &settings, &presentation, input.output, error))
        return 0;
    bool is_out_of_sight = !output_is_standard(input.output) || presentation.format == FORMAT_HTML;
    /* These forms have no place for findings, and a log should say why a gate did not pass. */
    if (settings.is_folded || presentation.format == FORMAT_CSV ||
        ((outcome.crosses_gate || outcome.leaves_gate_open) && is_out_of_sight)) {
        g_ptr_array_set_size(document->tables, 0);
        document->headlines.count = 0;
        present(document, FORMAT_TEXT, stderr);
    }
    return outcome.crosses_gate ? EXIT_ABOVE_LIMIT : 0;
}
