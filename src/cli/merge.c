#include "formats/merge/merge.h"
#include "base/count_folder.h"
#include "base/output_file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/progress.h"
#include "cli/rank_output.h"
#include "cli/whole_output.h"
#include "formats/merge/bundle.h"

#include <unistd.h>

struct merge_settings {
    uint64_t workers;
    bool is_quiet;
};

static const struct option_spec merge_options[] = {
    {"jobs", 'j', "N", take_count, offsetof(struct merge_settings, workers),
     .help = "read samples with N processes; one for each CPU"},
    {"quiet", 'q', NULL, take_flag, offsetof(struct merge_settings, is_quiet),
     .help = "print nothing but errors and warnings"},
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

enum form {
    FORM_ANY,
    FORM_PPROF,
    FORM_TAR,
};

static enum form form_named_by(const char *path)
{
    return g_regex_match_simple("\\.tar$", path, G_REGEX_CASELESS, 0)                  ? FORM_TAR
           : g_regex_match_simple("\\.(pb|pprof)(\\.gz)?$", path, G_REGEX_CASELESS, 0) ? FORM_PPROF
                                                                                       : FORM_ANY;
}

/* pprof where that can hold the files, which shows only on reading them. */
static struct run *write_merged(const struct merge_plan *plan, enum form *form, FILE *out, GError **error)
{
    if (*form != FORM_TAR) {
        struct run *run = merge_files(plan, out, error);
        if (*form == FORM_PPROF || !g_error_matches(*error, HOTLENS_ERROR, ERROR_UNFIT))
            return run;
        g_clear_error(error);
        *form = FORM_TAR;
        rewind(out);
        if (ftruncate(fileno(out), 0) != 0 && !fail_errno(error, "cannot write the merged file"))
            return NULL;
    }
    return bundle_files(plan, out, error);
}

static void publish_draft(const char *draft, const char *path, GError **error)
{
    struct output_file file;
    if (!output_file_create(&file, path, error) ||
        (rename(draft, file.path) != 0 && !fail_errno(error, "cannot write %s", path)))
        output_file_withdraw(&file);
    output_file_clear(&file);
}

static void explain_nothing_merged(const struct run *run, enum form form, GError **error)
{
    VEC_EACH(caveat, &run->caveats)
        if (strcmp(caveat->id, CAVEAT_DAMAGED_FILE) == 0) {
            fail(error, "there is nothing to merge: %s", caveat->message);
            return;
        }
    if (!rank_of_self()) /* a rank's share may well be filtered out */
        fail(error, "there are no %s to merge", form == FORM_TAR ? "such ranks" : "samples");
}

static struct run *merge_to(const struct merge_plan *plan, enum form *form, const char *path, GError **error)
{
    AUTO_JANITOR struct janitor janitor;
    g_autofree char *draft = NULL;
    /* Readers skip that name, and a job's folder may hold it. */
    FILE *out = output_open_draft(&janitor, path, JOB_MARK_FILE ".merging.", 0600, &draft, error);
    if (!out)
        return NULL;
    g_autoptr(recorded_run) run = write_merged(plan, form, out, error);
    progress_stop();
    if (output_close(out, path, run ? error : NULL) && run) {
        if (*form == FORM_TAR ? run->file_count : run_has_profile(run))
            publish_draft(draft, path, error);
        else
            explain_nothing_merged(run, *form, error);
    }
    unlink(draft);
    return *error ? NULL : g_steal_pointer(&run);
}

static void print_summary(const struct run *run, enum form form, size_t files, const char *path)
{
    g_autoptr(GString) line = g_string_new(NULL);
    text_append_printable(line, path);
    g_string_append_printf(line, ": %s file%s", text_with_commas(files).text, files == 1 ? "" : "s");
    if (run->job.ranks.count)
        g_string_append_printf(line, ", %s rank%s", text_with_commas(run->job.ranks.count).text,
                               run->job.ranks.count == 1 ? "" : "s");
    uint64_t samples = 0;
    VEC_EACH(event, &run->profile.events)
        samples += event->is_summed ? 0 : event->cost.samples;
    if (form == FORM_TAR)
        fprintf(stderr, "Merged %s, as tar\n", line->str);
    else if (samples)
        fprintf(stderr, "Merged %s, %s samples\n", line->str, text_with_commas(samples).text);
    else
        fprintf(stderr, "Merged %s\n", line->str);
}

int cmd_merge(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens merge [FILE|FOLDER...] -o OUT [OPTION...]",
        .description =
            "Combines many files, merged ones too, into one that keeps ranks and hosts. Samples become pprof.\n"
            "Exact counts, counters, zones, schedules and memory samples become a tar file of the files themselves,\n"
            "as do samples if OUT ends in .tar. That loses nothing, and takes no filter but --rank.\n"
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
    enum form form = form_named_by(input.output);
    const struct rank_tag *self = rank_of_self();
    if (self &&
        !(take_share_of_rank(&plan, self, error) && rank_settle_output(&input.output, &settings.is_quiet, error)))
        return 0;

    g_autoptr(recorded_run) run = plan.count ? merge_to(&plan, &form, input.output, error) : NULL;
    if (!run)
        return 0;
    if (!settings.is_quiet)
        print_summary(run, form, plan.count, input.output);
    if (!self && !input.read.filter.rank_ranges.count)
        job_note_gaps(run);
    input_warn_of_damage(run);
    return 0;
}
