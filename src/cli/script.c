#include "cli/commands.h"
#include "cli/input.h"
#include "formats/script/writer.h"

static bool take_fields(void *field, const char *text, GError **error)
{
    return field_choice_parse(field, text, error);
}

#define FIELD(name) offsetof(struct script_options, name)

static const struct option_spec script_options[] = {
    {"fields", 'F', "LIST", take_fields, FIELD(fields),
     "perf's fields, such as comm,pid,ip,sym or +pid,-dso or sw:tid,ip"},
    {"ns", 0, NULL, take_flag, FIELD(in_nanoseconds), "show times to the nanosecond"},
    {"hide-call-graph", 'G', NULL, take_flag, FIELD(hides_stacks), "one line for each sample, without its stack"},
    {"max-stack", 0, "N", take_count, FIELD(max_stack), "at most N frames of each stack"},
    {"header", 0, NULL, take_flag, FIELD(has_header), "start with comment lines that describe the recording"},
    {0},
};

static void take_samples(struct run *run, const struct sample_batch *batch, void *writer)
{
    script_write(writer, run, batch);
}

int cmd_script(int argc, char **argv, GError **error)
{
    static const struct usage usage = {"hotlens script [OPTION...] [FILE...]",
                                       .description = "Prints the samples in time order, as perf script does."};
    g_auto(input_settings) input = {0};
    struct script_options options = {0};
    const struct option_group groups[] = {{script_options, &options}, {input_options, &input}, {0}};
    char **operands = options_parse(&usage, groups, argc, argv, error);
    FILE *out = operands && input_choose_files(&input, operands, error) ? output_open(input.output, error) : NULL;
    if (!out)
        return 0;

    struct script_writer *writer = script_writer_new(&options, out);
    input.read.take_samples = take_samples;
    input.read.context = writer;
    g_autoptr(recorded_run) run = input_read(&input, error);
    script_writer_free(writer);
    output_close(out, input.output, run ? error : NULL);
    if (run)
        input_warn_of_damage(run);
    return 0;
}
