#include "trace/trace.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/page_output.h"
#include "cli/rank_output.h"
#include "cli/recording.h"
#include "cli/trace_graphics.h"
#include "formats/mesa/names.h"
#include "trace/calls/calls.h"
#include "trace/collector.h"
#include "trace/launch.h"

enum {
    MAX_LAST_MB = 1 << 20
};

struct trace_options {
    struct trace_plan plan;
    struct recording_settings recording;
    struct graphics_settings graphics;
    const char *names_path;
    uint64_t buffer_bytes;
    bool is_instrumented;
    char **functions;
};

static bool take_megabytes(void *field, const char *text, GError **error)
{
    return g_ascii_string_to_unsigned(text, 10, 1, MAX_LAST_MB, field, NULL) ||
           fail_as(error, ERROR_USAGE, "'%s' is not a number of megabytes from 1 to %d", text, MAX_LAST_MB);
}

#define FIELD(name) offsetof(struct trace_options, name)

static const struct option_spec trace_specs[] = {
    {"output", 'o', "PATH", take_text, FIELD(recording.plan.output),
     .help = "write to PATH, not " DEFAULT_FILE "; a folder with --sample or --sched"},
    {"sample", 0, NULL, take_flag, FIELD(plan.samples), .help = "also sample, to show what ran inside each zone"},
    {"sched", 0, NULL, take_flag, FIELD(plan.schedules),
     .help = "also record switches, to show how long each zone waited"},
    {"freq", 'F', "HZ", take_count, FIELD(recording.plan.frequency),
     .help = "samples a second (999); implies --sample"},
    {"function", 0, "NAME[@FILE]", take_whole_word, FIELD(functions),
     .help = "time each call of this function, with its stack; * and ? match; may be repeated"},
    {"instrumented", 0, NULL, take_flag, FIELD(is_instrumented),
     .help = "time code built with -finstrument-functions; not needed if CMD itself is"},
    {"names", 0, "FILE", take_text, FIELD(names_path), .help = "the #defines that name the ids of hl_mark()"},
    {"last", 0, "MB", take_megabytes, FIELD(plan.last_mb),
     .help = "a flight recorder: keep only the last MB megabytes"},
    {"buffer-size", 0, "SIZE", take_buffer_size, FIELD(buffer_bytes),
     .help = "the most memory for events not yet written (256M)"},
    {"duration", 0, "TIME", take_duration, FIELD(recording.plan.duration_ns),
     .help = "stop after TIME, such as 30s, and end the command"},
    {"quiet", 'q', NULL, take_flag, FIELD(recording.is_quiet), .help = "print no report"},
    {0},
};

static void trace_options_clear(struct trace_options *options)
{
    trace_plan_clear(&options->plan);
    g_strfreev(options->functions);
    recording_settings_clear(&options->recording);
}

typedef struct trace_options trace_options;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(trace_options, trace_options_clear)

static bool preload(struct trace_plan *plan, const char *library, GError **error)
{
    g_autofree char *path = trace_runtime_path(library, error);
    if (path)
        append_word(&plan->preloads, path);
    return path != NULL;
}

static GHashTable *read_mark_names(const char *path, GError **error)
{
    g_autoptr(GError) problem = NULL;
    GHashTable *names = mark_names_read(path, &problem);
    if (!names) /* with its own code, a missing file would exit as a missing command does */
        fail_as(error, ERROR_USAGE, "--names: %s", problem->message);
    return names;
}

static bool settle(struct trace_options *options, char **command, GError **error)
{
    struct trace_plan *plan = &options->plan;
    if (!*command)
        return fail_as(error, ERROR_USAGE, "give a command after --");
    plan->buffer_mb = (options->buffer_bytes + (1 << 20) - 1) >> 20;
    if (plan->buffer_mb > MAX_BUFFER_MB)
        return fail_as(error, ERROR_USAGE, "--buffer-size takes at most %dM", MAX_BUFFER_MB);
    if (options->names_path && !(plan->mark_names = read_mark_names(options->names_path, error)))
        return false;
    plan->samples |= options->recording.plan.frequency != 0;
    if (!(plan->samples ? recording_settle(&options->recording, command, error)
                        : target_settle(&options->recording.plan, command, error)))
        return false;
    plan->record = options->recording.plan;
    if (!graphics_settle(&options->graphics, plan, error))
        return false;
    if (options->functions &&
        !(preload(plan, CALLS_LIBRARY, error) && calls_add_to_plan(plan, options->functions, error)))
        return false;
    if (options->is_instrumented || program_imports(*command, "__cyg_profile_func_enter"))
        return preload(plan, "libhotlens-functions.so", error);
    return true;
}

static void print_report(const char *path, const struct presentation *presentation, GError **error)
{
    struct input_settings input = {.paths = (char *[]){(char *)path, NULL}};
    input.keeps_threads_apart = input.keeps_tracks = presentation->format == FORMAT_HTML;
    g_autoptr(recorded_run) run = input_read(&input, error);
    if (run)
        present_after_command(run, presentation, error);
}

int cmd_trace(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens trace [OPTION...] -- CMD [ARG...]",
        "Runs CMD, times the zones that it and its children mark with hotlens.h, and prints the report on stderr.\n"
        "--function, --gl and --vulkan time the calls of an unchanged program. The exit status is CMD's.",
        true};
    g_auto(trace_options) options = {0};
    g_auto(presentation_settings) presentation = {0};
    const struct option_group groups[] = {
        {trace_specs, &options},       {graphics_options, &options.graphics}, {format_options, &presentation.format},
        {page_options, &presentation}, {table_options, &presentation.report}, {0}};
    char **command = options_parse(&usage, groups, argc, argv, error);
    if (!command || !settle(&options, command, error) || !presentation_settle(&presentation, REPORT_SCREEN, error))
        return 0;
    if (!rank_settle_output(&options.plan.record.output, &options.recording.is_quiet, error))
        return 0;

    struct record_outcome outcome;
    trace_run(&options.plan, &outcome, error);
    if (outcome.has_file && !options.recording.is_quiet)
        print_report(options.plan.record.output, &presentation, *error ? NULL : error);
    return *error ? 0 : recording_exit(&outcome);
}
