#include "formats/callgrind/export.h"
#include "analysis/page/page.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/progress.h"
#include "cli/whole_output.h"
#include "formats/folded/writer.h"
#include "formats/perfetto/writer.h"
#include "formats/pprof/writer.h"
#include "formats/speedscope/writer.h"
#include "formats/sqlite/database.h"
#include "model/whole_stacks.h"
#include "model/zones_profile.h"
#include "render/render.h"

#include <unistd.h>

enum target {
    TARGET_FOLDED,
    TARGET_SVG,
    TARGET_PPROF,
    TARGET_CALLGRIND,
    TARGET_SPEEDSCOPE,
    TARGET_PERFETTO,
    TARGET_SQLITE,
    NO_TARGET,
};

static const char *const format_names[] = {"folded",     "svg",      "pprof",  "callgrind",
                                           "speedscope", "perfetto", "sqlite", NULL};

#define FORMAT_LIST "folded, svg, pprof, callgrind, speedscope, perfetto or sqlite"

static const struct option_spec export_options[] = {
    {"to", 0, "FORMAT", .help = FORMAT_LIST, .choices = format_names},
    {0},
};

struct conversion {
    enum target target;
    struct input_settings input;
    bool wants_zones;
    struct run *run;
    uint32_t event; /* for the formats that hold one */
    struct document *report;
};

static bool is_of_stacks(enum target target)
{
    return target <= TARGET_CALLGRIND;
}

static bool prepare(struct conversion *conversion, GError **error)
{
    enum target target = conversion->target;
    struct input_settings *input = &conversion->input;
    if (target == NO_TARGET)
        return fail_as(error, ERROR_USAGE, "say what to convert to: --to " FORMAT_LIST);
    bool is_binary = target == TARGET_PPROF || target == TARGET_PERFETTO || target == TARGET_SQLITE;
    if (is_binary && output_is_standard(input->output) && isatty(STDOUT_FILENO))
        return fail_as(error, ERROR_USAGE, "%s files are binary; give -o FILE, or a pipe", format_names[target]);

    char ***events = &input->read.filter.events;
    conversion->wants_zones =
        is_of_stacks(target) && *events && !(*events)[1] && strcmp(**events, ZONES_EVENT_NAME) == 0;
    if (conversion->wants_zones)
        g_strfreev(g_steal_pointer(events));
    input->keeps_threads_apart = target != TARGET_CALLGRIND;
    input->keeps_samples = input->keeps_tracks = !is_of_stacks(target);
    input->keeps_sched_events = target == TARGET_PERFETTO;
    input->read.drops_addresses = target != TARGET_CALLGRIND && target != TARGET_SQLITE;
    return true;
}

static bool has_zone_slices(const struct run *run)
{
    VEC_EACH(track, &run->timeline.tracks.list)
        if (track_has_zones(track) && track->slices.count)
            return true;
    return false;
}

static bool fail_without_stacks(const struct run *run, const char *format, GError **error)
{
    bool has_timeline = run->schedule || run->timeline.gauges.list.count || run->timeline.zones.list.count;
    if (run_has_profile(run) && !run->schedule)
        return fail(error, "there are no samples to convert");
    return fail(error, "%s files hold stacks, and %s has none; try --to %s", format, run->facts.file,
                has_timeline || run->counters.readings.count ? "perfetto or --to sqlite" : "sqlite");
}

/* The first event that has samples; else, or if they are asked for, the zones. */
static bool choose_event(struct conversion *conversion, GError **error)
{
    struct run *run = conversion->run;
    struct profile *profile = &run->profile;
    while (conversion->event < profile->events.count && !profile->events.items[conversion->event].cost.samples)
        conversion->event++;
    bool has_samples = conversion->event < profile->events.count;
    if (conversion->target == TARGET_SPEEDSCOPE)
        return has_samples || has_zone_slices(run) || fail_without_stacks(run, "speedscope", error);
    if (has_samples && !conversion->wants_zones)
        return true;
    conversion->event = zones_add_to_profile(run);
    if (conversion->event != NO_ID)
        return true;
    if (conversion->wants_zones)
        return fail(error, "there are no zones to convert");
    /* No lines are the right answer to a filter that nothing passes. */
    return (conversion->target == TARGET_FOLDED && run_has_profile(run) && !run->schedule) ||
           fail_without_stacks(run, format_names[conversion->target], error);
}

/* Samples, and all of a rank, count from the start of their own file. The zones of other files follow each other. */
static bool has_separate_clocks(const struct run *run)
{
    unsigned on_one_clock = MAX(run->timeline.overlay.file_count + (run->schedule != NULL), 1);
    return run->file_count > on_one_clock && (run->profile.log.samples.count || run->job.ranks.count > 1);
}

static bool check_contents(struct conversion *conversion, GError **error)
{
    struct run *run = conversion->run;
    const struct sample_filter *filter = &conversion->input.read.filter;
    if (conversion->target == TARGET_SQLITE) {
        struct report_options options = {.is_filtered = filter_narrows_run(filter),
                                         .cpu_model = conversion->input.cpu_model};
        conversion->report = report_build(run, &options, error);
        return conversion->report;
    }
    if (conversion->target != TARGET_PERFETTO)
        return choose_event(conversion, error);
    if (perfetto_can_hold(run) && has_separate_clocks(run))
        return fail(error, "a Perfetto trace has one clock, and these files share none; %s",
                    run->job.ranks.count > 1 ? "choose a rank with --rank" : "export one at a time");
    if (run->schedule && (filter->threads || filter->processes))
        return fail(error,
                    "a CPU's switches make sense only together; choose threads in the viewer, or use --to sqlite");
    return perfetto_can_hold(run) ||
           fail(error, "a Perfetto trace is a timeline, and nothing in %s%s has a time; try --to %s", run->facts.file,
                filter_narrows_run(filter) ? " that passes the filters" : "",
                run_has_profile(run) ? "pprof, which its viewer opens too" : "sqlite");
}

static void write_svg(struct run *run, uint32_t event, FILE *out)
{
    g_autoptr(report_document) drawings = page_draw_flame(run, event);
    render_flame_svg(drawings, run->facts.command ? run->facts.command : run->facts.file, out);
}

static bool write_target(FILE *out, void *context, GError **error)
{
    static void (*const writers[])(struct run * run, FILE * out) = {[TARGET_PPROF] = pprof_write,
                                                                    [TARGET_CALLGRIND] = callgrind_export,
                                                                    [TARGET_SPEEDSCOPE] = speedscope_write,
                                                                    [TARGET_PERFETTO] = perfetto_write};
    const struct conversion *conversion = context;
    struct run *run = conversion->run;
    if (conversion->target == TARGET_SQLITE)
        return database_export(run, conversion->report, out, error);
    if (conversion->target == TARGET_FOLDED)
        folded_write(&run->profile, conversion->event, out);
    else if (conversion->target == TARGET_SVG)
        write_svg(run, conversion->event, out);
    else
        writers[conversion->target](run, out);
    return true;
}

static void tell_of_limits(const struct conversion *conversion)
{
    const struct profile *profile = &conversion->run->profile;
    enum target target = conversion->target;
    bool holds_one_event = target == TARGET_FOLDED || target == TARGET_SVG;
    bool has_counts = !holds_one_event ||
                      (conversion->event < profile->events.count && profile->events.items[conversion->event].is_exact);
    if (has_counts && (holds_one_event || target == TARGET_PPROF || target == TARGET_SPEEDSCOPE) &&
        whole_stacks_are_estimated(profile))
        fputs("hotlens: the stacks are an estimate from call arcs; each function's own cost is exact\n", stderr);
    bool lacks_times = false;
    for (uint32_t id = 0; target == TARGET_PERFETTO && id < profile->events.count; id++) {
        const struct profile_event *event = &profile->events.items[id];
        lacks_times |= event->cost.samples > (event->has_time ? sample_log_count(&profile->log, id) : 0);
    }
    if (lacks_times)
        fputs("hotlens: costs that have no times were left out; --to pprof holds them\n", stderr);
    input_warn_of_damage(conversion->run);
}

static void convert(struct conversion *conversion, GError **error)
{
    conversion->run = input_read_for_good(&conversion->input, error);
    if (!conversion->run || !check_contents(conversion, error))
        return;
    const char *path = conversion->input.output;
    if (!output_is_standard(path) || !isatty(STDOUT_FILENO))
        progress_start();
    progress_set("Writing", -1);
    bool is_written = output_write_whole(path, write_target, conversion, error);
    progress_stop();
    if (is_written)
        tell_of_limits(conversion);
}

int cmd_export(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens export [FILE...] --to FORMAT [OPTION...]",
        .description =
            "Converts recordings for other tools. folded and svg hold the first event that has samples, or the\n"
            "one chosen with -e. Zones become stacks if there are no samples, or with -e zones."};
    struct conversion conversion = {.target = NO_TARGET};
    const struct option_group groups[] = {
        {export_options, &conversion.target}, {input_options, &conversion.input}, {0}};
    char **operands = options_parse(&usage, groups, argc, argv, error);
    if (operands && input_choose_files(&conversion.input, operands, error) && prepare(&conversion, error))
        convert(&conversion, error);
    document_free(conversion.report);
    input_settings_clear(&conversion.input);
    return 0;
}
