#include "capture/memory_events.h"
#include "cli/commands.h"
#include "cli/page_output.h"
#include "cli/recording.h"

struct mem_settings {
    enum memory_preset preset;
    uint64_t least_latency;
    bool has_preset;
};

static bool take_preset(void *field, const char *text, GError **error)
{
    struct mem_settings *settings = field;
    settings->has_preset = true;
    return parse_choice(text, memory_preset_names, &settings->preset, error);
}

static const struct option_spec mem_options[] = {
    {"preset", 0, "NAME", take_preset, 0, .help = "what to sample: loads-stores (the default), loads, branches or all",
     .choices = memory_preset_names},
    {"ldlat", 0, "CYCLES", take_count, offsetof(struct mem_settings, least_latency),
     .help = "only what takes at least this long"},
    {0},
};

static bool choose_events(struct record_plan *plan, const struct mem_settings *settings, GError **error)
{
    if (plan->events)
        return !(settings->has_preset || settings->least_latency) ||
               fail_as(error, ERROR_USAGE, "-e names the events itself, so it does not go with --preset or --ldlat");
    g_autofree char *events = memory_events_choose(pmu_this_host(), settings->preset, settings->least_latency, error);
    return events && take_events(&plan->events, events, error);
}

int cmd_mem(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens mem [OPTION...] -- CMD [ARG...]",
        "Runs CMD, samples its loads and stores with Arm SPE, Intel PEBS or AMD IBS, and prints on stderr where they\n"
        "found their data and how long they took. hotlens report --mem-mode shows more of the same recording.\n"
        "Stacks are recorded only with -g, and never with SPE.",
        true};
    g_auto(recording_settings) settings = {.plan = {.samples_memory = true, .call_graph = CALL_GRAPH_NONE}};
    g_auto(presentation_settings) presentation = {.report.is_about_memory = true};
    struct mem_settings mem = {0};
    const struct option_group groups[] = {{mem_options, &mem},
                                          {recording_options, &settings},
                                          {format_options, &presentation.format},
                                          {page_options, &presentation},
                                          {source_options, &presentation.code},
                                          {table_options, &presentation.report},
                                          {0}};
    char **command = options_parse(&usage, groups, argc, argv, error);
    if (!command || !choose_events(&settings.plan, &mem, error) || !recording_settle(&settings, command, error) ||
        !presentation_settle(&presentation, REPORT_SCREEN, error))
        return 0;
    return recording_run_and_report(&settings, &presentation, error);
}
