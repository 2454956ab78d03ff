#include "formats/merge/merge.h"
#include "base/output_file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/progress.h"
#include "cli/rank_output.h"

#include <unistd.h>

struct merge_settings {
    uint64_t workers;
    bool is_quiet;
};

static const struct option_spec merge_options[] = {
    {"jobs", 'j', "N", take_count, offsetof(struct merge_settings, workers), "read with N processes; one for each CPU"},
    {"quiet", 'q', NULL, take_flag, offsetof(struct merge_settings, is_quiet), "print nothing but errors and warnings"},
    {0},
};

static void show_progress(double fraction, G_GNUC_UNUSED void *context)
{
    progress_start();
    progress_set("Merging", fraction);
}

/* A folder is replaced by its files, so that they can be shared out. */
static bool list_files(struct input_settings *input, GError **error)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    for (char **path = input->paths; *path; path++) {
        g_autoptr(GPtrArray) files = NULL;
        if (!g_file_test(*path, G_FILE_TEST_IS_DIR))
            g_strv_builder_add(all, *path);
        else if (!(files = folder_files(*path, error)) || !files->len)
            return files && fail(error, "%s: the folder holds no files", *path);
        for (unsigned i = 0; files && i < files->len; i++)
            g_strv_builder_add(all, files->pdata[i]);
    }
    g_strfreev(input->paths);
    input->paths = g_strv_builder_end(all);
    return input_choose_files(input, (char *[]){NULL}, error);
}

static bool take_share_of_rank(struct merge_plan *plan, const struct rank_tag *self, GError **error)
{
    if (!self->size)
        return fail(error, "this launcher does not say how many ranks it started, so they cannot share the files out");
    size_t first = plan->count * self->rank / self->size;
    plan->paths += first;
    plan->count = plan->count * (self->rank + 1) / self->size - first;
    plan->workers = MAX(plan->workers, 1);
    return true;
}

static struct run *merge_to(const struct merge_plan *plan, const char *path, GError **error)
{
    struct output_file file;
    FILE *out = output_file_create(&file, path, error) ? fdopen(dup(file.fd), "w") : NULL;
    g_autoptr(recorded_run) run = out ? merge_files(plan, out, error) : NULL;
    progress_stop();
    if (out && !output_close(out, path, run ? error : NULL))
        g_clear_pointer(&run, run_free);
    /* A rank's share may well be filtered out. */
    if (run && !run_has_profile(run) && !rank_of_self())
        fail(error, "there are no samples to merge");
    if (!run || !run_has_profile(run))
        output_file_withdraw(&file);
    output_file_clear(&file);
    return *error ? NULL : g_steal_pointer(&run);
}

static void print_summary(const struct run *run, size_t files, const char *path)
{
    g_autoptr(GString) line = g_string_new(NULL);
    text_append_printable(line, path);
    g_string_append_printf(line, ": %s file%s", text_with_commas(files).text, files == 1 ? "" : "s");
    if (run->job.ranks.count)
        g_string_append_printf(line, ", %s rank%s", text_with_commas(run->job.ranks.count).text,
                               run->job.ranks.count == 1 ? "" : "s");
    uint64_t samples = 0;
    VEC_EACH(event, &run->profile.events)
        samples += event->cost.samples;
    fprintf(stderr, "Merged %s, %s samples\n", line->str, text_with_commas(samples).text);
}

int cmd_merge(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens merge [FILE|FOLDER...] -o OUT [OPTION...]",
        .description =
            "Combines the samples of many files, merged ones too, into one pprof file that keeps ranks and hosts.\n"
            "Under mpirun or srun, each rank merges a share of the files and OUT is a folder: merge that next."};
    g_auto(input_settings) input = {.read.progress = show_progress};
    struct merge_settings settings = {0};
    const struct option_group groups[] = {{merge_options, &settings}, {input_options, &input}, {0}};
    char **operands = options_parse(&usage, groups, argc, argv, error);
    if (!operands || !input_choose_files(&input, operands, error))
        return 0;
    if (output_is_standard(input.output))
        return fail_as(error, ERROR_USAGE, "name the merged file with -o");
    if (!list_files(&input, error))
        return 0;
    struct merge_plan plan = {input.paths,         g_strv_length(input.paths), input.read,
                              input.hides_inlined, input.keeps_mangled_names,  settings.workers};
    const struct rank_tag *self = rank_of_self();
    if (self &&
        !(take_share_of_rank(&plan, self, error) && rank_settle_output(&input.output, &settings.is_quiet, error)))
        return 0;

    g_autoptr(recorded_run) run = plan.count ? merge_to(&plan, input.output, error) : NULL;
    if (!run)
        return 0;
    if (!settings.is_quiet)
        print_summary(run, plan.count, input.output);
    if (!self && !input.read.filter.rank_ranges.count)
        job_note_gaps(run);
    input_warn_of_damage(run);
    return 0;
}
