#include "capture/sched_capture.h"
#include "capture/sched_recipes.h"
#include "cli/commands.h"
#include "cli/page_output.h"
#include "cli/progress.h"
#include "cli/rank_output.h"
#include "cli/recording.h"

struct sched_settings {
    struct record_plan plan;
    bool is_quiet;
    bool emits;
    enum sched_recipe recipe;
};

static bool take_recipe(void *field, const char *text, GError **error)
{
    struct sched_settings *settings = field;
    settings->emits = true;
    return parse_choice(text, sched_recipe_names, &settings->recipe, error);
}

#define FIELD(name) offsetof(struct sched_settings, name)

static const struct option_spec sched_options[] = {
    {"output", 'o', "FILE", take_text, FIELD(plan.output),
     .help = "write to FILE, not " DEFAULT_FILE "; an old one becomes FILE.old"},
    {"duration", 0, "TIME", take_duration, FIELD(plan.duration_ns),
     .help = "stop after TIME, such as 30s, and end the command"},
    {"buffer-size", 0, "SIZE", take_buffer_size, FIELD(plan.ring_bytes),
     .help = "the kernel's buffers, all together, such as 64M; by default 8M a CPU"},
    {"emit", 0, "TOOL", take_recipe, 0,
     .help = "only print the command for a device: hiprofiler, perfetto or trace-cmd", .choices = sched_recipe_names},
    {"quiet", 'q', NULL, take_flag, FIELD(is_quiet), .help = "print nothing but errors"},
    {"all-cpus", 'a', .take = take_nothing},
    {0},
};

static const struct option_spec sched_table_options[] = {
    {"table", 0, "ID,...", take_words, offsetof(struct report_options, tables),
     .help = "only these tables, or all; a wrong ID lists them"},
    {"top", 0, "N", take_count, offsetof(struct report_options, top),
     .help = "at most N rows of each table, or of each CPU"},
    {"stdio", .take = take_nothing},
    {0},
};

static void show_elapsed(double fraction)
{
    progress_start();
    progress_set("Recording", fraction);
}

static void show_reading(double fraction, G_GNUC_UNUSED void *context)
{
    progress_start();
    progress_set("Reading", fraction < 1 ? fraction : -1);
}

static int capture_and_report(const struct sched_settings *settings, const struct presentation *presentation,
                              GError **error)
{
    const struct record_plan *plan = &settings->plan;
    if (!plan->command && !plan->duration_ns && !settings->is_quiet)
        fputs("Recording; Ctrl-C stops.\n", stderr);
    g_autoptr(recorded_run) run = run_new();
    page_prepare_run(presentation, run);
    struct record_outcome outcome;
    record_schedule(plan, settings->is_quiet ? NULL : show_elapsed,
                    settings->is_quiet ? NULL : &(struct read_options){.progress = show_reading}, run, &outcome, error);
    progress_stop();
    if (outcome.has_file && !settings->is_quiet)
        present_after_command(run, presentation, *error ? NULL : error);
    return *error ? 0 : recording_exit(&outcome);
}

int cmd_sched(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens sched [OPTION...] [-- CMD [ARG...]]",
        "Records the whole machine's switches, wakings, frequencies, idle states and interrupts while CMD runs, for\n"
        "--duration or until Ctrl-C, and prints on stderr who ran where and who waited. Without the privilege, it\n"
        "records CMD's own switches. The exit status is CMD's. hotlens report shows more of the same recording.",
        true};
    struct sched_settings settings = {.plan.all_cpus = true};
    g_auto(presentation_settings) presentation = {0};
    const struct option_group groups[] = {{sched_options, &settings},
                                          {format_options, &presentation.format},
                                          {page_options, &presentation},
                                          {sched_table_options, &presentation.report},
                                          {schedule_options, &presentation.report},
                                          {0}};
    char **command = options_parse(&usage, groups, argc, argv, error);
    if (!command)
        return 0;
    if (settings.emits) {
        settings.plan.command = *command ? command : NULL;
        g_autofree char *text = sched_recipe_text(settings.recipe, &settings.plan, error);
        fputs(text ? text : "", stdout);
        return 0;
    }
    if (!target_settle(&settings.plan, command, error) || !presentation_settle(&presentation, REPORT_SCREEN, error) ||
        !rank_settle_output(&settings.plan.output, &settings.is_quiet, error))
        return 0;
    return capture_and_report(&settings, &presentation, error);
}
