#include "formats/read.h"

#include "base/clock.h"
#include "base/count_folder.h"
#include "base/error.h"
#include "base/file.h"
#include "base/order.h"
#include "base/spool.h"
#include "formats/archive/reader.h"
#include "formats/callgrind/reader.h"
#include "formats/chrome/reader.h"
#include "formats/folded/reader.h"
#include "formats/ftrace/systrace.h"
#include "formats/ftrace/text.h"
#include "formats/htrace/raw.h"
#include "formats/htrace/reader.h"
#include "formats/mesa/reader.h"
#include "formats/perf/file.h"
#include "formats/perf/reader.h"
#include "formats/perfetto/reader.h"
#include "formats/pprof/reader.h"
#include "formats/radeontop/reader.h"
#include "formats/rank_file.h"
#include "formats/script/reader.h"
#include "formats/spe/decoder.h"
#include "formats/stat/cpu_description.h"
#include "formats/stat/metric_table.h"
#include "formats/stat/reader.h"
#include "formats/stat/topdown_list.h"
#include "formats/sunway/reader.h"
#include "formats/tracecmd/reader.h"
#include "formats/zones/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The first that recognises a file reads it. */
static const struct format {
    const char *name; /* NULL for another form of one above */
    bool (*is)(GBytes *bytes);
    bool (*read)(struct run *run, const struct input *input, const struct read_options *options, GError **error);
} formats[] = {
    {"perf.data", perf_file_is, perf_read},
    {"zones", zone_file_is, zone_file_read},
    {NULL, archive_file_is, archive_file_read},
    {"trace.dat", trace_dat_is, trace_dat_read},
    {"htrace", htrace_file_is, htrace_read},
    {NULL, hitrace_raw_is, hitrace_raw_read},
    {"pprof", pprof_file_is, pprof_read},
    {"Perfetto", perfetto_file_is, perfetto_read},
    {NULL, systrace_page_is, systrace_read},
    {"Chrome JSON", chrome_trace_is, chrome_trace_read},
    {"ftrace text", ftrace_text_is, ftrace_text_read},
    {"Callgrind", callgrind_file_is, callgrind_read},
    {"MesaTracer", mesa_trace_is, mesa_trace_read},
    {"radeontop", radeontop_dump_is, radeontop_read},
    {"perf script", script_text_is, script_text_read},
    {"folded stacks", folded_file_is, folded_read},
    {"Sunway logs", sunway_log_is, sunway_read},
    {"perf stat", stat_file_is, stat_read},
    {"top-down lists", topdown_list_is, topdown_list_read},
    {"lscpu", cpu_description_is, cpu_description_read},
    {NULL, metric_table_is, metric_table_read},
    {NULL, sunway_log_is_buried, sunway_read},
    {"raw Arm SPE", spe_buffer_is, perf_read_raw_spe}, /* last, since it has no magic number */
};

bool run_read_contents(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    run->file_count++;
    if (callgrind_file_is_placeholder(input->name))
        return fail(error, "the file is empty; the counts of its threads are in %s*", input->name);
    if (!g_bytes_get_size(input->bytes))
        return fail(error, "offset 0: the file is empty");
    g_autoptr(GString) names = g_string_new(NULL);
    for (const struct format *format = formats; format < formats + G_N_ELEMENTS(formats); format++) {
        if (format->is(input->bytes))
            return format->read == archive_file_read ? archive_file_read(run, input, options, error)
                                                     : rank_file_read(run, input, options, format->read, error);
        if (format->name)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", format->name);
    }
    return fail(error, "offset 0: not a recording in a format that hotlens reads (%s)", names->str);
}

bool bytes_are_recording(GBytes *bytes)
{
    if (!g_bytes_get_size(bytes))
        return false;
    for (const struct format *format = formats; format < formats + G_N_ELEMENTS(formats); format++)
        if (format->is(bytes))
            return true;
    return false;
}

bool path_is_recording(const char *path)
{
    g_autoptr(GBytes) bytes = file_map_path(path);
    return (bytes && bytes_are_recording(bytes)) || strcmp(path, "-") == 0 || (!bytes && access(path, F_OK) == 0);
}

/* Tables have a cell for each place and event, however few of them have a cost. */
static bool check_width(const struct profile *profile, GError **error)
{
    enum {
        FREE_EVENTS = 256,
        MOST_CELLS = 16000000,
    };
    size_t events = profile->events.count;
    return events <= FREE_EVENTS || events * profile->locations.count <= MOST_CELLS ||
           fail(error, "%zu events at %zu places are too many; choose events with -e", events,
                profile->locations.count);
}

static bool check_totals(const struct profile *profile, GError **error)
{
    VEC_EACH(event, &profile->events)
        if (event->has_wrapped)
            return fail(error, "the costs of %s add up to 2^64 or more, so some of them are damaged", event->name);
    return true;
}

bool run_read_input(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    bool is_read = run_read_contents(run, input, options, error) && check_width(&run->profile, error) &&
                   check_totals(&run->profile, error);
    if (!is_read)
        g_prefix_error(error, "%s: ", input->name);
    return is_read;
}

static GBytes *copy_pipe(int pipe, GError **error)
{
    g_auto(open_spool) spool;
    char block[1 << 16];
    for (bool is_fine = spool_open(&spool, error); is_fine;) {
        ssize_t size = TEMP_FAILURE_RETRY(read(pipe, block, sizeof block));
        if (size == 0)
            return spool_map(&spool, error);
        is_fine = size > 0 ? spool_write(&spool, block, (size_t)size, error) : fail_errno(error, "cannot read it");
    }
    return NULL;
}

static bool read_descriptor(struct run *run, const char *name, int fd, const struct stat *status,
                            const struct read_options *options, GError **error)
{
    bool is_file = S_ISREG(status->st_mode);
    g_autoptr(GBytes) bytes = is_file ? file_map_read_only(fd, error) : copy_pipe(fd, error);
    if (!bytes) {
        g_prefix_error(error, "%s: ", name);
        return false;
    }
    uint64_t modified_ns = (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status->st_mtim.tv_nsec;
    struct input input = {name, bytes, true, is_file ? modified_ns : clock_read_ns(CLOCK_REALTIME)};
    return run_read_input(run, &input, options, error);
}

GPtrArray *folder_files(const char *path, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    if (!folder)
        return NULL;
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        if (name[0] != '.' && !g_str_has_suffix(name, ".old") &&
            (g_file_test(file, G_FILE_TEST_IS_DIR)
                 ? is_rank_name(name)
                 : g_file_test(file, G_FILE_TEST_IS_REGULAR) && !callgrind_file_is_placeholder(file)))
            g_ptr_array_add(files, g_steal_pointer(&file));
    }
    g_ptr_array_sort(files, compare_numbered_names);
    return files;
}

static bool path_has_zones(const char *path)
{
    g_autoptr(GBytes) bytes = file_map_path(path);
    return bytes && zone_file_is(bytes);
}

bool path_is_unwritten(const char *path)
{
    if (!is_member_path(path) || callgrind_file_is_placeholder(path))
        return false;
    g_autoptr(GBytes) bytes = file_map_path(path);
    return bytes ? !g_bytes_get_size(bytes) || stat_file_has_only_notes(bytes) : !folder_has_data(path);
}

bool run_note_unwritten(struct run *run, const char *path, const struct read_options *options, GError **error)
{
    g_autofree char *message = g_strdup_printf("%s holds nothing, and is left out", path);
    run_add_caveat(
        run, (struct caveat){CAVEAT_DAMAGED_FILE, message, "hotlens was killed, or the disk was full", "run it again"});
    g_autoptr(GBytes) nothing = g_bytes_new_static("", 0);
    return !options->copy || options->copy(&(struct input){path, .bytes = nothing}, NULL, options->context, error);
}

static bool read_one_of_several(struct run *run, const char *path, const struct read_options *options, GError **error)
{
    return callgrind_file_is_placeholder(path) ||
           (path_is_unwritten(path) ? run_note_unwritten : run_read)(run, path, options, error);
}

bool run_read_all(struct run *run, char *const *paths, size_t count, const struct read_options *options, GError **error)
{
    size_t unwritten = 0;
    while (unwritten < count && path_is_unwritten(paths[unwritten]))
        unwritten++;
    if (count == 1 || (count && unwritten == count)) /* then the first one's error says why there is nothing */
        return run_read(run, paths[0], options, error);
    /* Zones are far more than the samples and waits that they are joined with, so those are read first and kept. */
    g_autofree bool *is_late = g_new(bool, count);
    for (size_t i = 0; i < count; i++)
        if ((is_late[i] = path_has_zones(paths[i])))
            zones_expect(&run->timeline.zones, true);
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < count; i++)
            if (is_late[i] == pass && !read_one_of_several(run, paths[i], options, error))
                return false;
    return true;
}

static bool read_folder(struct run *run, const char *path, const struct read_options *options, GError **error)
{
    g_autoptr(GPtrArray) files = folder_files(path, error);
    if (files && !files->len)
        return fail(error, "%s: the folder holds no files", path);
    run->job.is_from_folder = true;
    return files && run_read_all(run, (char **)files->pdata, files->len, options, error);
}

bool run_read(struct run *run, const char *path, const struct read_options *options, GError **error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    AUTO_FD int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    const char *name = is_stdin ? "standard input" : path;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail_errno(error, "%s", name);
    if (S_ISDIR(status.st_mode))
        return read_folder(run, path, options, error);
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return fail(error, "%s: is a terminal or device, not a recording", name);
    return read_descriptor(run, name, fd, &status, options, error);
}
