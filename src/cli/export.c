#include "cli/commands.h"
#include "cli/input.h"
#include "formats/folded/writer.h"

static const char *const format_names[] = {"folded", NULL};

static bool take_target(void *field, const char *text, GError **error)
{
    unsigned format;
    *(bool *)field = true;
    return parse_choice(text, format_names, &format, error);
}

static const struct option_spec export_options[] = {
    {"to", 0, "FORMAT", take_target, 0, "folded: a line for each stack, for flame graph tools"},
    {0},
};

int cmd_export(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens export [FILE...] --to FORMAT [OPTION...]",
        .description = "Converts the samples of the first event that has any, or of the one chosen with -e."};
    g_auto(input_settings) input = {.keeps_threads_apart = true};
    bool has_target = false;
    const struct option_group groups[] = {{export_options, &has_target}, {input_options, &input}, {0}};
    char **operands = options_parse(&usage, groups, argc, argv, error);
    if (!operands || !input_choose_files(&input, operands, error))
        return 0;
    if (!has_target)
        return fail_as(error, ERROR_USAGE, "say what to convert to: --to folded");

    g_autoptr(recorded_run) run = input_read(&input, error);
    FILE *out = run ? output_open(input.output, error) : NULL;
    if (!out)
        return 0;
    struct profile *profile = &run->profile;
    uint32_t event = 0;
    while (event < profile->events.count && !profile->events.items[event].cost.samples)
        event++;
    folded_write(profile, event, out);
    output_close(out, input.output, error);
    if (event < profile->events.count && profile->events.items[event].is_exact && profile->arcs.list.count)
        fputs("hotlens: the stacks are an estimate from call arcs; each function's own cost is exact\n", stderr);
    input_warn_of_damage(run);
    return 0;
}
