#include "capture/stat.h"
#include "cli/commands.h"
#include "cli/kept_recording.h"
#include "cli/page_output.h"
#include "cli/rank_output.h"
#include "cli/recording.h"

struct stat_settings {
    struct stat_plan plan;
    const char *separator;
    bool is_json, is_quiet;
};

static void stat_settings_clear(struct stat_settings *settings)
{
    target_clear(&settings->plan.target);
    g_strfreev(settings->plan.metrics);
    g_strfreev(settings->plan.cgroups);
}

typedef struct stat_settings stat_settings;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(stat_settings, stat_settings_clear)

static bool take_separator(void *field, const char *text, GError **error)
{
    return take_text(field, strcmp(text, "\\t") == 0 ? "\t" : text, error);
}

static bool take_detail(void *field, G_GNUC_UNUSED const char *text, GError **error)
{
    return take_words(field, "default,cache,branch,tlb", error);
}

static bool take_topdown(void *field, G_GNUC_UNUSED const char *text, GError **error)
{
    return take_words(field, "topdown", error);
}

static bool take_wall_time(void *field, G_GNUC_UNUSED const char *text, GError **error)
{
    return take_events(field, COUNTER_WALL_TIME, error);
}

#define FIELD(name) offsetof(struct stat_settings, name)

static const struct option_spec stat_options[] = {
    {"event", 'e', "EVENT,...", take_events, FIELD(plan.target.events),
     .help = "what to count; hotlens events lists them"},
    {"metrics", 'M', "SET,...", take_words, FIELD(plan.metrics),
     .help = "health, topdown, cache, tlb, branch, frontend, bandwidth, all, or a metric"},
    {"detailed", 'd', NULL, take_detail, FIELD(plan.metrics), .help = "add the cache, branch and TLB metrics"},
    {"topdown", .take = take_topdown, .offset = FIELD(plan.metrics)},
    {"pid", 'p', "PID,...", take_numbers, FIELD(plan.target.processes), .help = "count running processes"},
    {"tid", 't', "TID,...", take_numbers, FIELD(plan.target.threads), .help = "count running threads"},
    {"all-cpus", 'a', NULL, take_flag, FIELD(plan.target.all_cpus), .help = "count the whole machine"},
    {"cpu", 'C', "LIST", take_cpus, FIELD(plan.target.cpus),
     .help = "count whatever runs on these CPUs, such as 0,2-5"},
    {"cgroup", 'G', "NAME,...", take_words, FIELD(plan.cgroups), .help = "count every event in each of these cgroups"},
    {"for-each-cgroup", 0, "NAME", take_words, FIELD(plan.cgroups), .help = NULL},
    {"no-aggr", 'A', NULL, take_flag, FIELD(plan.per_cpu), .help = "keep the CPUs apart (also --per-cpu)"},
    {"per-cpu", .take = take_flag, .offset = FIELD(plan.per_cpu)},
    {"per-thread", 0, NULL, take_flag, FIELD(plan.per_thread), .help = "keep the threads of -p or -t apart"},
    {"repeat", 'r', "N", take_count, FIELD(plan.repeats), .help = "run CMD N times, and give the mean and its spread"},
    {"interval-print", 'I', "MS", take_milliseconds, FIELD(plan.interval_ns),
     .help = "print and save the counts this often"},
    {"delay", 'D', "MS", take_delay, FIELD(plan.target.delay_ns),
     .help = "leave out the start, in milliseconds or such as 2s"},
    {"duration", 0, "TIME", take_duration, FIELD(plan.target.duration_ns),
     .help = "stop after TIME, such as 30s, and end the command"},
    {"timeout", 0, "MS", take_milliseconds, FIELD(plan.target.duration_ns), .help = NULL},
    {"output", 'o', "FILE", take_text, FIELD(plan.target.output),
     .help = "write to FILE, not " DEFAULT_FILE "; an old one becomes FILE.old"},
    {"field-separator", 'x', "SEP", take_separator, FIELD(separator),
     .help = "give perf's separated lines instead of a report"},
    {"json-output", 'j', NULL, take_flag, FIELD(is_json), .help = "give perf's JSON lines instead of a report"},
    {"quiet", 'q', NULL, take_flag, FIELD(is_quiet), .help = "print nothing but errors"},
    {"null", .take = take_wall_time, .offset = FIELD(plan.target.events)},
    {"verbose", 'v', .take = take_nothing},
    {"big-num", 'B', .take = take_nothing},
    {"no-big-num", .take = take_nothing},
    {0},
};

static const char *conflict_in(const struct stat_plan *plan)
{
    const struct record_plan *target = &plan->target;
    bool has_tasks = target->processes.count || target->threads.count;
    if (has_tasks && (target->cpus.count || plan->cgroups))
        return "-p and -t follow their tasks everywhere, so they do not go with -C or -G";
    if (plan->per_cpu && (!plan_takes_whole_cpus(target) || plan->cgroups))
        return "-A needs -a or -C, and no -G";
    if (plan->per_thread && !has_tasks)
        return "--per-thread needs -p or -t; hotlens -- CMD splits a command by thread";
    if (plan->repeats > 1 && (!target->command || plan->interval_ns || has_tasks))
        return "-r needs a command, and does not go with -I, -p or -t";
    return NULL;
}

/* perf gives one cgroup for each event, so the same name may come again. */
static void drop_repeated_cgroups(char **names)
{
    size_t kept = 0;
    for (char **name = names; *name; name++) {
        char *text = g_steal_pointer(name);
        if (*text && !g_strv_contains((const char *const *)names, text))
            names[kept++] = text;
        else
            g_free(text);
    }
}

static bool settle(struct stat_settings *settings, char *const *command, struct stat_output *output, GError **error)
{
    struct stat_plan *plan = &settings->plan;
    bool has_own_file = plan->target.output;
    if (plan->cgroups) {
        drop_repeated_cgroups(plan->cgroups);
        plan->target.all_cpus |= !plan->target.processes.count && !plan->target.threads.count;
    }
    if (!target_settle(&plan->target, command, error))
        return false;
    if (conflict_in(plan))
        return fail_as(error, ERROR_USAGE, "%s", conflict_in(plan));
    if (!rank_settle_plan(&plan->target, &settings->is_quiet, error))
        return false;

    struct stat_style perf_style = {settings->separator, plan->repeats > 1};
    bool is_for_scripts = settings->separator || settings->is_json;
    *output = (struct stat_output){.style = {.has_spread = plan->repeats > 1}, .echo_style = {.separator = ""}};
    if (is_for_scripts && has_own_file) {
        output->style = perf_style;
        output->is_for_perf_scripts = true;
    } else if (is_for_scripts) {
        output->echo_style = perf_style;
    }
    if (!settings->is_quiet && (is_for_scripts ? !has_own_file : plan->interval_ns > 0))
        output->echo = stderr;
    settings->is_quiet |= is_for_scripts;
    return true;
}

int cmd_stat(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens stat [OPTION...] [-- CMD [ARG...]]",
        "Counts events while CMD runs, and prints on stderr what they say of its health.\n"
        "With -p, -t, -a, -C or -G, CMD only says how long to count. The exit status is CMD's.",
        true};
    g_auto(stat_settings) settings = {0};
    g_auto(presentation_settings) presentation = {0};
    const struct option_group groups[] = {
        {stat_options, &settings},           {format_options, &presentation.format},    {page_options, &presentation},
        {row_options, &presentation.report}, {diagnosis_options, &presentation.report}, {0}};
    struct stat_output output;
    char **command = options_parse(&usage, groups, argc, argv, error);
    if (command && presentation.format == FORMAT_CSV && !presentation.report.tables)
        append_word(&presentation.report.tables, "counters");
    if (!command || !presentation_settle(&presentation, REPORT_BRIEF, error) ||
        !settle(&settings, command, &output, error))
        return 0;
    if (presentation.format != FORMAT_TEXT && !settings.is_quiet)
        output.echo = NULL;
    if (!*command && !settings.plan.target.duration_ns && !settings.is_quiet && presentation.format == FORMAT_TEXT)
        fputs("Counting; Ctrl-C stops.\n", stderr);

    g_autoptr(recorded_run) run = run_new();
    struct record_outcome outcome;
    struct stat previous;
    bool has_previous = stat(DEFAULT_FILE, &previous) == 0;
    stat_count(&settings.plan, &output, run, &outcome, error);
    bool has_kept =
        outcome.has_file && keep_displaced_recording(settings.plan.target.output, has_previous ? &previous : NULL);
    if (outcome.has_file && !settings.is_quiet)
        present_after_command(run, &presentation, *error ? NULL : error);
    if (has_kept && !settings.is_quiet && presentation.format == FORMAT_TEXT)
        fputs("\nThese counts are " DEFAULT_FILE " now. The recording that was there is " KEPT_FILE ".\n", stderr);
    return *error ? 0 : recording_exit(&outcome);
}
