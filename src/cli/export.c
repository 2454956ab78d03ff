#include "analysis/page/page.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "formats/folded/writer.h"
#include "formats/pprof/writer.h"
#include "model/zones_profile.h"
#include "render/render.h"

enum target {
    TARGET_FOLDED,
    TARGET_SVG,
    TARGET_PPROF,
    NO_TARGET,
};

static const char *const format_names[] = {"folded", "svg", "pprof", NULL};

static bool take_target(void *field, const char *text, GError **error)
{
    return parse_choice(text, format_names, field, error);
}

static const struct option_spec export_options[] = {
    {"to", 0, "FORMAT", take_target, 0, "folded: a line for each stack, for flame graph tools; svg: a flame graph"},
    {0},
};

static void write_svg(struct run *run, uint32_t event, FILE *out)
{
    g_autoptr(report_document) drawings = page_draw_flame(run, event);
    render_flame_svg(drawings, run->facts.command ? run->facts.command : run->facts.file, out);
}

/* The first event that has samples; else, or if they are asked for, the zones. */
static struct run *read_with_event(struct input_settings *input, uint32_t *event, GError **error)
{
    char ***events = &input->read.filter.events;
    bool wants_zones = *events && !(*events)[1] && strcmp(**events, ZONES_EVENT_NAME) == 0;
    if (wants_zones)
        g_strfreev(g_steal_pointer(events));
    struct run *run = input_read(input, error);
    if (!run)
        return NULL;
    const struct profile *profile = &run->profile;
    for (*event = 0; *event < profile->events.count && !profile->events.items[*event].cost.samples;)
        ++*event;
    uint32_t zones = wants_zones || *event == profile->events.count ? zones_add_to_profile(run) : NO_ID;
    if (zones != NO_ID) {
        *event = zones;
    } else if (wants_zones) {
        fail(error, "there are no zones to convert");
        g_clear_pointer(&run, run_free);
    }
    return run;
}

int cmd_export(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens export [FILE...] --to FORMAT [OPTION...]",
        .description = "Converts the samples of the first event that has any, or of the one chosen with -e.\n"
                       "Zones are converted if there are no samples, or with -e zones."};
    g_auto(input_settings) input = {.keeps_threads_apart = true};
    enum target target = NO_TARGET;
    const struct option_group groups[] = {{export_options, &target}, {input_options, &input}, {0}};
    char **operands = options_parse(&usage, groups, argc, argv, error);
    if (!operands || !input_choose_files(&input, operands, error))
        return 0;
    if (target == NO_TARGET)
        return fail_as(error, ERROR_USAGE, "say what to convert to: --to folded or --to svg");

    uint32_t event;
    g_autoptr(recorded_run) run = read_with_event(&input, &event, error);
    if (run && target == TARGET_SVG && !run->profile.costs.count)
        return fail(error, "there are no samples to draw");
    FILE *out = run ? output_open(input.output, error) : NULL;
    if (!out)
        return 0;
    struct profile *profile = &run->profile;
    if (target == TARGET_SVG)
        write_svg(run, event, out);
    else if (target == TARGET_PPROF)
        pprof_write(run, out);
    else
        folded_write(profile, event, out);
    output_close(out, input.output, error);
    if (event < profile->events.count && profile->events.items[event].is_exact && profile->arcs.list.count)
        fputs("hotlens: the stacks are an estimate from call arcs; each function's own cost is exact\n", stderr);
    input_warn_of_damage(run);
    return 0;
}
