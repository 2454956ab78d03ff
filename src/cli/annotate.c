#include "analysis/annotate.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/kept_recording.h"
#include "cli/page_output.h"

static const char *const syntax_names[] = {"att", "intel", NULL};

#define FIELD(name) offsetof(struct annotate_options, name)

static const struct option_spec annotate_options[] = {
    {"symbol", 's', "NAME", take_text, FIELD(subject), .help = "the function; the same as giving FUNCTION"},
    {"function", 0, "NAME", take_text, FIELD(subject), .help = NULL},
    {"full", 0, NULL, take_flag, FIELD(is_whole), .help = "show all of a long function, not only its hot parts"},
    {"prefix", 0, "DIR", take_source_root, FIELD(search.roots), .help = NULL},
    {"include", 'I', "DIR", take_source_root, FIELD(search.roots), .help = NULL},
    {"prefix-strip", 0, "N", .take = take_nothing},
    {"source", .take = take_nothing},
    {"print-line", 'l', .take = take_nothing},
    {"stdio2", .take = take_nothing},
    {0},
};

static const struct option_spec syntax_options[] = {
    {"disassembler-style", 'M', "STYLE", .help = "x86 syntax: att (the default) or intel", .choices = syntax_names},
    {0},
};

static const struct option_spec children_options[] = {
    {"no-children", 0, NULL, take_flag, .help = "leave out what the calls of samples cost"},
    {0},
};

/* As with perf, the file may be left out, so a lone word is a recording only if it looks like one. */
static bool split_operands(char **operands, struct input_settings *input, const char **subject, GError **error)
{
    size_t count = g_strv_length(operands);
    const char *last = count && !*subject ? operands[count - 1] : NULL;
    bool follows_file = count > 1 || input->paths;
    /* A function may have the name of a folder here. */
    bool ends_with_subject = last && (follows_file ? !path_is_recording(last) || g_file_test(last, G_FILE_TEST_IS_DIR)
                                                   : !path_is_recording(last) && !strstr(last, ".data"));
    if (ends_with_subject)
        *subject = g_steal_pointer(&operands[count - 1]);
    if (*subject && !**subject)
        return fail_as(error, ERROR_USAGE, "the function's name is empty");
    if (!*operands && !input->paths && has_recording_behind(DEFAULT_FILE)) {
        fputs("hotlens: " DEFAULT_FILE " has only the counts of stat, so this is " KEPT_FILE "\n", stderr);
        append_word(&input->paths, KEPT_FILE);
    }
    return input_choose_files(input, operands, error);
}

int cmd_annotate(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens annotate [OPTION...] [FILE...] [FUNCTION|SOURCE]",
        .description = "Shows the source lines and instructions of a function, by default the hottest, or a whole\n"
                       "source file, with each event's share. The default FILE is " DEFAULT_FILE ".\n"
                       "With stacks, what each call costs stands beneath it."};
    g_auto(input_settings) input = {0};
    g_auto(presentation_settings) presentation = {0};
    struct report_options *report = &presentation.report;
    struct annotate_options *options = &presentation.code;
    const struct option_group groups[] = {{annotate_options, options},
                                          {syntax_options, &report->syntax},
                                          {children_options, &report->hides_inclusive},
                                          {format_options, &presentation.format},
                                          {page_options, &presentation},
                                          {source_options, options},
                                          {row_options, report},
                                          {exact_listing_options, report},
                                          {input_options, &input},
                                          {0}};
    char **operands = options_parse(&usage, groups, argc, argv, error);
    if (!operands || !annotate_check_tables(report->tables, error) ||
        !split_operands(operands, &input, &options->subject, error))
        return 0;
    options->is_whole |= presentation.format == FORMAT_HTML;
    report->length =
        format_is_brief(presentation.format) || presentation.format == FORMAT_HTML ? REPORT_BRIEF : REPORT_FULL;
    if (presentation.format == FORMAT_CSV && !report->tables)
        append_word(&report->tables, "instructions");
    report->is_filtered = filter_narrows_run(&input.read.filter);
    /* Only the listings show what calls cost. */
    input.read.skips_stacks = report->hides_inclusive || !annotate_has_listings(report);
    options->search.symfs = input.read.search.symfs;

    static struct document *volatile document; /* as large as the run, and likewise not freed */
    struct run *run = input_read_for_good(&input, error);
    document = run ? annotate_build(run, report, options, error) : NULL;
    if (document && report_deliver(document, NULL, &presentation, input.output, stdout, error) &&
        (presentation.format != FORMAT_TEXT || !output_is_standard(input.output)))
        input_warn_of_damage(run);
    return 0;
}
