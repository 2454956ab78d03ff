#include "count/count.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/page_output.h"
#include "cli/rank_output.h"
#include "cli/recording.h"

struct count_options {
    struct count_plan plan;
    const char *collects_at_start; /* as given, since --toggle-collect changes the default */
    bool wants_jumps;
    bool is_quiet;
};

static bool take_collects_at_start(void *field, const char *text, GError **error)
{
    struct count_options *options = field;
    options->collects_at_start = text;
    return take_yes_no(&options->plan.settings.collects_at_start, text, error);
}

static bool take_geometry(void *field, const char *text, GError **error)
{
    return cache_geometry_parse(text, field, error);
}

static bool take_cpu_level(void *field, const char *text, GError **error)
{
    return parse_choice(g_ascii_strcasecmp(text, "x86-64-v1") == 0 ? "x86-64" : text, cpu_level_names, field, error);
}

static bool take_unneeded(G_GNUC_UNUSED void *field, const char *text, GError **error)
{
    return take_yes_no(&(bool){0}, text, error);
}

static bool take_tool(G_GNUC_UNUSED void *field, const char *text, GError **error)
{
    return parse_choice(text, (const char *const[]){"callgrind", "cachegrind", NULL}, &(unsigned){0}, error);
}

#define FIELD(name) offsetof(struct count_options, name)
#define SETTING(name) FIELD(plan.settings.name)

static const struct option_spec count_specs[] = {
    {"output", 'o', "PATH", take_text, FIELD(plan.output),
     .help = "write to PATH, not " DEFAULT_FILE "; a folder if there are several files"},
    {"callgrind-out-file", 0, "PATH", take_text, FIELD(plan.output), .help = NULL},
    {"cachegrind-out-file", 0, "PATH", take_text, FIELD(plan.output), .help = NULL},
    {"cache-sim", 0, "yes|no", take_yes_no, SETTING(simulates_caches),
     .help = "simulate I1, D1 and LL caches for each thread", .choices = no_or_yes},
    {"simulate-cache", 0, "yes|no", take_yes_no, SETTING(simulates_caches), .help = NULL},
    {"branch-sim", 0, "yes|no", take_yes_no, SETTING(simulates_branches), .help = "simulate branch prediction",
     .choices = no_or_yes},
    {"I1", 0, "SIZE,WAYS,LINE", take_geometry, SETTING(caches[CACHE_I1]), .help = "the instruction cache (32768,8,64)"},
    {"D1", 0, "SIZE,WAYS,LINE", take_geometry, SETTING(caches[CACHE_D1]), .help = "the data cache (32768,8,64)"},
    {"LL", 0, "SIZE,WAYS,LINE", take_geometry, SETTING(caches[CACHE_LL]), .help = "the last level (8388608,16,64)"},
    {"toggle-collect", 0, "NAME", take_whole_word, FIELD(plan.toggles),
     .help = "collect only inside this function; * and ? match; may be repeated"},
    {"collect-atstart", 0, "yes|no", take_collects_at_start, 0, .help = "whether each thread starts out collecting",
     .choices = no_or_yes},
    {"instr-atstart", 0, "yes|no", take_yes_no, SETTING(instruments_at_start),
     .help = "with no, wait for hotlens control or a client request", .choices = no_or_yes},
    {"separate-threads", 0, "yes|no", take_yes_no, SETTING(separates_threads), .help = "a file for each thread",
     .choices = no_or_yes},
    {"trace-children", 0, "yes|no", take_yes_no, SETTING(follows_exec),
     .help = "count the programs that CMD execs (yes)", .choices = no_or_yes},
    {"cpu-level", 0, "LEVEL", take_cpu_level, SETTING(cpu_level),
     .help = "show one fixed processor: x86-64, x86-64-v2, x86-64-v3 or x86-64-v4", .choices = cpu_level_names},
    {"quiet", 'q', NULL, take_flag, FIELD(is_quiet), .help = "print no report"},
    /* What these of Callgrind's ask for is always done, and the rest is what readers can leave out. */
    {"dump-instr", 0, "yes|no", .take = take_unneeded},
    {"dump-line", 0, "yes|no", .take = take_unneeded},
    {"compress-strings", 0, "yes|no", .take = take_unneeded},
    {"compress-pos", 0, "yes|no", .take = take_unneeded},
    {"smc-check", 0, "WHERE", .take = take_nothing},
    {"fair-sched", 0, "yes|no", .take = take_nothing},
    {"tool", 0, "NAME", .take = take_tool},
    {"verbose", 'v', .take = take_nothing},
    {"collect-jumps", 0, "yes|no", take_yes_no, FIELD(wants_jumps), .help = NULL},
    /* perf_habits.c refuses all but the value that turns these off. */
    {"collect-systime", 0, "no", .take = take_nothing},
    {"cacheuse", 0, "no", .take = take_nothing},
    {"separate-callers", 0, "0", .take = take_nothing},
    {"dump-every-bb", 0, "0", .take = take_nothing},
    {0},
};

static void count_options_clear(struct count_options *options)
{
    g_strfreev(options->plan.toggles);
}

typedef struct count_options count_options;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(count_options, count_options_clear)

static bool settle(struct count_options *options, char **command, GError **error)
{
    options->plan.command = command;
    if (options->plan.toggles && !options->collects_at_start)
        options->plan.settings.collects_at_start = false;
    if (strcmp(options->plan.output, "-") == 0)
        return fail_as(error, ERROR_USAGE, "standard output is the command's; count to a file");
    return *command || fail_as(error, ERROR_USAGE, "give a command after --");
}

static void print_report(char **files, const struct presentation *presentation, GError **error)
{
    struct input_settings input = {.paths = files, .keeps_threads_apart = presentation->format == FORMAT_HTML};
    g_autoptr(recorded_run) run = input_read(&input, error);
    if (run)
        present_after_command(run, presentation, error);
}

static void print_notes(char **notes)
{
    for (char **note = notes; note && *note; note++) {
        g_autoptr(GString) line = g_string_new("hotlens: ");
        text_append_printable(line, *note);
        fprintf(stderr, "%s\n", line->str);
    }
}

int cmd_count(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens count [OPTION...] -- CMD [ARG...]",
        "Runs CMD with all its threads and children, counts every instruction and call exactly into a Callgrind file,\n"
        "and prints the report on stderr. The exit status is CMD's.",
        true};
    g_auto(count_options) options = {.plan = {.settings = count_default_settings, .output = DEFAULT_FILE}};
    g_auto(presentation_settings) presentation = {0};
    const struct option_group groups[] = {{count_specs, &options},
                                          {format_options, &presentation.format},
                                          {page_options, &presentation},
                                          {source_options, &presentation.code},
                                          {table_options, &presentation.report},
                                          {0}};
    char **command = options_parse(&usage, groups, argc, argv, error);
    if (!command || !settle(&options, command, error) || !presentation_settle(&presentation, REPORT_SCREEN, error))
        return 0;
    if (!strstr(options.plan.output, "%p") && !rank_settle_output(&options.plan.output, &options.is_quiet, error))
        return 0;
    options.is_quiet |= rank_of_self() != NULL;

    g_auto(count_outcome) outcome = {0};
    bool has_counted = count_run(&options.plan, &outcome, error);
    if (has_counted && *outcome.files && !options.is_quiet)
        print_report(outcome.files, &presentation, error);
    print_notes(outcome.notes);
    if (has_counted && options.wants_jumps && !options.is_quiet)
        fputs("hotlens: the file has no jumps, so KCachegrind draws no arrows; the counts are the same without them.\n"
              "hotlens annotate shows the branches, and how often each instruction ran.\n",
              stderr);
    return *error ? 0
                  : recording_exit(&(struct record_outcome){.exit_status = outcome.exit_status,
                                                            .was_interrupted = outcome.was_interrupted});
}
