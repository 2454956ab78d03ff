#include "cli/commands.h"
#include "cli/input.h"
#include "cli/page_output.h"
#include "cli/sunway.h"
#include "formats/investigation/folder.h"

int cmd_report(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens report [OPTION...] [FILE...]",
        .description =
            "Shows where the cost is in recordings of hotlens, perf, simpleperf, hiperf or Callgrind, and who ran\n"
            "and waited in scheduler traces: Perfetto, htrace, hitrace, trace.dat, ftrace text, systrace.\n"
            "Several files, or a folder, add up to one run. The default is " DEFAULT_FILE "; - is stdin."};
    g_auto(input_settings) input = {0};
    g_auto(presentation_settings) presentation = {0};
    const struct option_group groups[] = {{format_options, &presentation.format},
                                          {page_options, &presentation},
                                          {source_options, &presentation.code},
                                          {table_options, &presentation.report},
                                          {graph_options, &presentation.report},
                                          {input_options, &input},
                                          {exact_options, &presentation.report},
                                          {exact_listing_options, &presentation.report},
                                          {diagnosis_options, &presentation.report},
                                          {schedule_options, &presentation.report},
                                          {sunway_read_options, &input.read},
                                          {sunway_report_options, &presentation.report},
                                          {0}};
    char **operands = options_parse(&usage, groups, argc, argv, error);
    if (!operands || !presentation_settle(&presentation, REPORT_BRIEF, error) ||
        !input_choose_files(&input, operands, error))
        return 0;

    bool is_page = input.keeps_threads_apart = input.keeps_tracks = presentation.format == FORMAT_HTML;
    input.read.drops_addresses = !is_page && !report_needs_addresses(&presentation.report);
    presentation.report.is_filtered = filter_narrows_run(&input.read.filter);
    struct run *run = input_read_for_good(&input, error);
    if (run && !investigation_read(run, input.paths, &input.read.search, error))
        return 0;
    presentation.code.search.symfs = input.read.search.symfs;
    presentation.report.cpu_model = input.cpu_model;
    g_autoptr(report_document) document = run ? report_build(run, &presentation.report, error) : NULL;
    if (document && report_deliver(document, run, &presentation, input.output, stdout, error) &&
        (presentation.format != FORMAT_TEXT || !output_is_standard(input.output)))
        input_warn_of_damage(run);
    return 0;
}
