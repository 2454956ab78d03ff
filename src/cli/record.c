#include "analysis/trust.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/presentation.h"
#include "cli/rank_output.h"
#include "cli/recording.h"

static void print_summary(const struct run *run, const struct record_outcome *outcome)
{
    g_autoptr(report_document) document = document_new();
    const char *text = document_text(
        document, "%s: %s samples, %s lost, %s kB", run->facts.file, text_with_commas(run->sample_records).text,
        text_with_commas(run->lost_records).text, text_with_commas((outcome->file_size + 999) / 1000).text);
    vec_push(&document->headlines, (struct headline){"Recorded", text});
    trust_add_caveats(document, run, SEVERITY_INFO);
    present(document, FORMAT_TEXT, stderr);
}

/* Where a report follows, -s is its order. */
static const struct option_spec habit_options[] = {
    {"stat", 's', .take = take_nothing}, /* a recording always has each thread's totals */
    {0},
};

int cmd_record(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens record [OPTION...] [-- CMD [ARG...]]",
        "Samples CMD with all its threads and children into a perf.data file, with complete stacks.\n"
        "With -p, -t, -a or -C, CMD only says how long to record. The exit status is CMD's.",
        true};
    g_auto(recording_settings) settings = {0};
    const struct option_group groups[] = {
        {recording_options, &settings}, {narrowing_options, &settings}, {habit_options, NULL}, {0}};
    char **command = options_parse(&usage, groups, argc, argv, error);
    if (!command || !recording_settle(&settings, command, error) ||
        !rank_settle_plan(&settings.plan, &settings.is_quiet, error))
        return 0;

    g_autoptr(recorded_run) run = run_new();
    struct record_outcome outcome;
    recording_run(&settings, false, run, &outcome, error);
    if (outcome.has_file && !settings.is_quiet)
        print_summary(run, &outcome);
    return *error ? 0 : recording_exit(&outcome);
}
