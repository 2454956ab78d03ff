#include "cli/commands.h"
#include "cli/input.h"
#include "cli/whole_output.h"
#include "formats/script/writer.h"

static bool take_fields(void *field, const char *text, GError **error)
{
    return field_choice_parse(field, text, error);
}

#define FIELD(name) offsetof(struct script_options, name)

static const struct option_spec script_options[] = {
    {"fields", 'F', "LIST", take_fields, FIELD(fields),
     .help = "perf's fields, such as comm,pid,ip,sym or +pid,-dso or sw:tid,ip"},
    {"ns", 0, NULL, take_flag, FIELD(in_nanoseconds), .help = "show times to the nanosecond"},
    {"hide-call-graph", 'G', NULL, take_flag, FIELD(hides_stacks),
     .help = "one line for each sample, without its stack"},
    {"max-stack", 0, "N", take_count, FIELD(max_stack), .help = "at most N frames of each stack"},
    {"header", 0, NULL, take_flag, FIELD(has_header), .help = "start with comment lines that describe the recording"},
    {0},
};

static void take_samples(struct run *run, const struct sample_batch *batch, void *writer)
{
    script_write(writer, run, batch);
}

struct listing {
    struct input_settings input;
    struct script_options options;
    struct run *run;
};

static bool write_listing(FILE *out, void *context, GError **error)
{
    struct listing *listing = context;
    struct script_writer *writer = script_writer_new(&listing->options, out);
    listing->input.read.take_samples = take_samples;
    listing->input.read.context = writer;
    const struct run *run = listing->run = input_read(&listing->input, error);
    script_writer_free(writer);
    if (!run)
        return false;
    bool has_other_records =
        run->schedule || run->timeline.zones.was_read || run->timeline.gauges.list.count || run->counters.totals.count;
    return run_has_profile(run) || !has_other_records ||
           fail(error, "%s has no samples to list; try report, or query for single records", run->facts.file);
}

int cmd_script(int argc, char **argv, GError **error)
{
    static const struct usage usage = {"hotlens script [OPTION...] [FILE...]",
                                       .description = "Prints the samples in time order, as perf script does."};
    struct listing listing = {0};
    const struct option_group groups[] = {{script_options, &listing.options}, {input_options, &listing.input}, {0}};
    char **operands = options_parse(&usage, groups, argc, argv, error);
    if (operands && input_choose_files(&listing.input, operands, error) &&
        output_write_whole(listing.input.output, write_listing, &listing, error))
        input_warn_of_damage(listing.run);
    run_free(listing.run);
    input_settings_clear(&listing.input);
    return 0;
}
