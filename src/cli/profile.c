#include "cli/commands.h"
#include "cli/deep.h"
#include "cli/page_output.h"
#include "cli/recording.h"

int cmd_profile(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens [profile] [OPTION...] -- CMD [ARG...]",
        "Runs CMD, samples it with all its threads and children, and prints on stderr where the time went.\n"
        "The exit status is CMD's. hotlens report shows more of the same recording.",
        true};
    g_auto(recording_settings) settings = {0};
    g_auto(presentation_settings) presentation = {0};
    struct deep_settings deep = {0};
    const struct option_group groups[] = {{deep_options, &deep},
                                          {recording_options, &settings},
                                          {narrowing_options, &settings},
                                          {format_options, &presentation.format},
                                          {page_options, &presentation},
                                          {source_options, &presentation.code},
                                          {table_options, &presentation.report},
                                          {diagnosis_options, &presentation.report},
                                          {0}};
    char **command = options_parse(&usage, groups, argc, argv, error);
    if (!command || !recording_settle(&settings, command, error) ||
        !presentation_settle(&presentation, REPORT_SCREEN, error))
        return 0;
    if (deep.is_wanted)
        return deep_run_and_report(&deep, &settings, &presentation, error);
    if (deep.limit_ns)
        return fail_as(error, ERROR_USAGE, "--pass-limit goes with --deep");
    settings.plan.counts_too = true;
    return recording_run_and_report(&settings, &presentation, error);
}
