#include "cli/diff_files.h"

#include "base/clock.h"
#include "base/count_folder.h"
#include "cli/diff_run.h"
#include "formats/rank_file.h"
#include "model/exact_counts.h"

#include <sys/stat.h>

enum {
    LARGE_COUNTS_BYTES = 4 << 20
};

typedef VEC(uint64_t) time_list;

struct reader {
    struct input_settings *input;
    const struct diff_options *options;
    struct comparison *comparison;
    time_list saved_ns[SIDE_COUNT];
};

static struct run *read_run(struct reader *reader, const char *path, GError **error)
{
    /* The addresses of large exact counts take long to read, and would only add the instruction mix. */
    struct stat status = {0};
    stat(path, &status);
    reader->input->read.drops_addresses = !reader->options->report->function && status.st_size > LARGE_COUNTS_BYTES;
    return diff_read(reader->input, path, error);
}

static void add_run(struct reader *reader, enum side side, struct run *run, const char *path, const char *label)
{
    struct stat status = {0};
    stat(path, &status);
    vec_push(&reader->saved_ns[side],
             (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec);
    comparison_add(reader->comparison, side, run, label);
}

/* What a whole run of a command measured. NULL for a file that may be one of several processes or parts. */
static char *kind_of_run(const struct run *run)
{
    bool is_sampled = run_has_profile(run) && !profile_is_exact(&run->profile);
    if (!is_sampled && !run->facts.has_exit_status && !run->schedule &&
        !counters_find(&run->counters, SCOPE_COMMAND, COUNTER_WALL_TIME))
        return NULL;
    GString *kind = g_string_new(run->schedule ? "schedule" : run->timeline.zones.events ? "zones" : "");
    VEC_EACH(event, &run->profile.events)
        g_string_append_printf(kind, "%s\n", event->name);
    VEC_EACH(series, &run->counters.series)
        g_string_append_printf(kind, "%s\n", is_sampled ? "" : series->event);
    return g_string_free(kind, FALSE);
}

/* By its first and last files, since the files of one run differ in kind. */
static bool holds_repeats(struct reader *reader, GPtrArray *files)
{
    g_autoptr(recorded_run) first = files->len > 1 ? read_run(reader, files->pdata[0], NULL) : NULL;
    g_autofree char *kind = first ? kind_of_run(first) : NULL;
    g_autoptr(recorded_run) last = kind ? read_run(reader, files->pdata[files->len - 1], NULL) : NULL;
    g_autofree char *last_kind = last ? kind_of_run(last) : NULL;
    return kind && g_strcmp0(kind, last_kind) == 0;
}

/* Those of --keep, which may be folders themselves. */
static GPtrArray *kept_runs(const char *folder)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (size_t number = 1;; number++) {
        g_autofree char *path = g_strdup_printf("%s/" KEPT_RUN_NAME, folder, number);
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            return paths;
        g_ptr_array_add(paths, g_steal_pointer(&path));
    }
}

static GPtrArray *runs_at(struct reader *reader, const char *path)
{
    g_autoptr(GPtrArray) runs = kept_runs(path);
    g_autoptr(GPtrArray) files = !runs->len && g_file_test(path, G_FILE_TEST_IS_DIR) ? folder_files(path, NULL) : NULL;
    bool are_ranks = files && (path_is_of_rank(path) || is_count_folder(path));
    if (files && !are_ranks && holds_repeats(reader, files))
        return g_steal_pointer(&files);
    if (!runs->len)
        g_ptr_array_add(runs, g_strdup(path));
    return g_steal_pointer(&runs);
}

static bool add_path(struct reader *reader, enum side side, const char *path, GError **error)
{
    g_autoptr(GPtrArray) runs = runs_at(reader, path);
    for (unsigned i = 0; i < runs->len; i++) {
        const char *file = runs->pdata[i];
        g_autoptr(recorded_run) run = read_run(reader, file, error);
        if (!run)
            return false;
        add_run(reader, side, run, file, path);
    }
    return true;
}

static bool were_saved_in_turn(const time_list *before, const time_list *after)
{
    for (size_t i = 1; i < before->count && before->count == after->count; i++)
        if (MIN(before->items[i], after->items[i]) <= MAX(before->items[i - 1], after->items[i - 1]))
            return false;
    return before->count == after->count && before->count > 1;
}

bool diff_add_files(char **const paths[SIDE_COUNT], struct input_settings *input, const struct diff_options *options,
                    struct comparison *comparison, GError **error)
{
    input_expect_file(*paths[BEFORE]);
    struct reader reader = {input, options, .comparison = comparison};
    bool is_read = true;
    EACH_SIDE(side)
        for (char **path = paths[side]; *path && is_read; path++)
            is_read = add_path(&reader, side, *path, error);
    if (were_saved_in_turn(&reader.saved_ns[BEFORE], &reader.saved_ns[AFTER]))
        comparison_pair_runs(comparison);
    EACH_SIDE(side)
        vec_clear(&reader.saved_ns[side]);
    return is_read;
}
