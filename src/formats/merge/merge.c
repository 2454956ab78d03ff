#include "formats/merge/merge.h"

#include "base/error.h"
#include "base/file.h"
#include "base/spool.h"
#include "formats/pprof/writer.h"
#include "model/naming.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    HELD_COSTS = 1 << 16,
    HELD_FILES = 16, /* whose modules and names are in memory */
    FILES_PER_WORKER = 32,
    UNFIT_STATUS = 2,
    MOST_WORKERS = 16, /* beyond that, the one that gathers their parts is the limit */
};

struct merger {
    struct run *run;
    struct pprof_stream *stream;
    struct read_options options;
    size_t settled_locations, settled_modules;
    unsigned kept_sets;
};

/* Once they are named, locations need only the first module of each binary, and most files bring no first. */
static void release_files(struct merger *merger)
{
    struct run *run = merger->run;
    struct profile *profile = &run->profile;
    profile_name_locations(profile, DETAIL_SOURCE);
    for (; merger->settled_locations < profile->locations.count; merger->settled_locations++) {
        struct location *location = &profile->locations.items[merger->settled_locations];
        location->module = profile->modules.items[location->module].first_alike;
    }
    g_autoptr(GHashTable) needed = g_hash_table_new(NULL, NULL);
    for (; merger->settled_modules < profile->modules.count; merger->settled_modules++) {
        struct profile_module *entry = &profile->modules.items[merger->settled_modules];
        entry->module = profile_module(profile, entry->first_alike);
        g_hash_table_add(needed, entry->module->set);
    }
    while (merger->kept_sets < run->module_sets->len) {
        if (g_hash_table_contains(needed, run->module_sets->pdata[merger->kept_sets]))
            merger->kept_sets++;
        else
            g_ptr_array_remove_index(run->module_sets, merger->kept_sets);
    }
}

static const char *obstacle_in(const struct run *run)
{
    VEC_EACH(event, &run->profile.events) {
        if (event->is_exact)
            return "exact counts";
        if (event->has_accesses)
            return "memory samples";
    }
    if (run->schedule || run->timeline.zones.was_read)
        return run->schedule ? "schedules" : "zones";
    return !run->profile.events.count && run->counters.totals.count ? "counters" : NULL;
}

static bool drain(struct run *run, bool is_file_done, void *context, GError **error)
{
    struct merger *merger = context;
    const struct profile *profile = &run->profile;
    if (is_file_done && obstacle_in(run))
        return fail_as(error, ERROR_UNFIT, "%s do not fit pprof; give the merged file a name that ends in .tar",
                       obstacle_in(run));
    if (is_file_done && run->module_sets->len >= merger->kept_sets + HELD_FILES)
        release_files(merger);
    /* A flush goes through all stacks, so it waits for as many costs. */
    if (profile->costs.count < MAX(HELD_COSTS, profile->stacks.nodes.count))
        return true;
    profile_name_locations(&run->profile, DETAIL_SOURCE);
    return pprof_stream_flush(merger->stream, error);
}

static void merger_open(struct merger *merger, const struct merge_plan *plan, FILE *out, bool is_packed)
{
    *merger = (struct merger){run_new(), .options = plan->read};
    merger->run->profile.keeps_threads_apart = true;
    merger->run->profile.hides_inlined = plan->hides_inlined;
    merger->run->profile.keeps_mangled_names = plan->keeps_mangled_names;
    merger->stream = pprof_stream_open(merger->run, out, is_packed);
    merger->options.drain = drain;
    merger->options.progress = NULL;
    merger->options.context = merger;
}

static bool merger_close(struct merger *merger, bool is_read, GError **error)
{
    profile_name_locations(&merger->run->profile, DETAIL_SOURCE);
    is_read = is_read && pprof_stream_finish(merger->stream, error);
    pprof_stream_free(merger->stream);
    return is_read;
}

static bool read_share(struct merger *merger, const struct merge_plan *plan, size_t worker, size_t workers,
                       GError **error)
{
    size_t first = plan->count * worker / workers;
    size_t end = plan->count * (worker + 1) / workers;
    for (size_t i = first; i < end; i++) {
        if (!worker && plan->read.progress)
            plan->read.progress((double)i / (double)end, plan->read.context);
        if (!path_is_unwritten(plan->paths[i]) && !run_read(merger->run, plan->paths[i], &merger->options, error))
            return false;
    }
    return true;
}

struct worker {
    pid_t pid;
    struct spool part; /* or, if the worker fails, its message */
};

/* Returns the worker's exit status. */
static int write_part(const struct merge_plan *plan, size_t index, size_t workers, int fd)
{
    g_autoptr(GError) error = NULL;
    FILE *out = fdopen(fd, "w");
    struct merger merger;
    merger_open(&merger, plan, out, false);
    bool is_whole = merger_close(&merger, read_share(&merger, plan, index, workers, &error), &error) &&
                    ((fflush(out) == 0 && !ferror(out)) || fail_errno(&error, "cannot write a temporary file"));
    if ((!is_whole || !merger.run->profile.events.count) && ftruncate(fd, 0) == 0 && error)
        file_write_at(fd, error->message, strlen(error->message), 0);
    return is_whole ? 0 : g_error_matches(error, HOTLENS_ERROR, ERROR_UNFIT) ? UNFIT_STATUS : 1;
}

static bool worker_start(struct worker *worker, const struct merge_plan *plan, size_t index, size_t workers,
                         GError **error)
{
    if (!spool_open(&worker->part, error) ||
        ((worker->pid = fork()) < 0 && !fail_errno(error, "cannot start a worker; try -j 1")))
        return false;
    if (!worker->pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(write_part(plan, index, workers, worker->part.fd)); /* a worker has no caller to return to */
    }
    return true;
}

static bool worker_gather(struct worker *worker, struct merger *merger, GError **error)
{
    int status = -1;
    TEMP_FAILURE_RETRY(waitpid(worker->pid, &status, 0));
    worker->pid = 0;
    if (!WIFEXITED(status))
        return fail(error, "a worker was killed");
    g_autoptr(GBytes) part = file_map_read_only(worker->part.fd, error);
    if (!part)
        return false;
    int size = (int)MIN(g_bytes_get_size(part), INT_MAX);
    if (status)
        return fail_as(error, WEXITSTATUS(status) == UNFIT_STATUS ? ERROR_UNFIT : ERROR_FAILED, "%.*s", size,
                       size ? (const char *)g_bytes_get_data(part, NULL) : "");
    struct read_options options = {.drain = drain, .context = merger}; /* the worker has applied the filters */
    return !size ||
           run_read_input(merger->run, &(struct input){"the merged files", part, .is_mapped = true}, &options, error);
}

/* Readers keep state of their own, so workers are processes. This one takes a share too, straight into the output. */
struct run *merge_files(const struct merge_plan *plan, FILE *out, GError **error)
{
    size_t count = plan->workers ? plan->workers : MIN(g_get_num_processors(), plan->count / FILES_PER_WORKER);
    count = CLAMP(MIN(count, plan->count), 1, MOST_WORKERS);
    struct worker workers[MOST_WORKERS] = {0};
    signal(SIGCHLD, SIG_DFL); /* or no status would be left to wait for */
    size_t started = 1;
    bool is_fine = true;
    for (; is_fine && started < count; started++)
        is_fine = worker_start(&workers[started], plan, started, count, error);
    struct merger merger;
    merger_open(&merger, plan, out, true);
    is_fine = is_fine && read_share(&merger, plan, 0, count, error);
    /* Not by the workers: one without samples has no part to carry a warning. */
    for (size_t i = 0; is_fine && i < plan->count; i++)
        if (path_is_unwritten(plan->paths[i]))
            is_fine = run_note_unwritten(merger.run, plan->paths[i], &merger.options, error);
    for (struct worker *worker = workers + 1; worker < workers + started; worker++) {
        is_fine = is_fine && worker_gather(worker, &merger, error);
        if (worker->pid > 0 && kill(worker->pid, SIGKILL) == 0)
            waitpid(worker->pid, NULL, 0);
        spool_close(&worker->part);
    }
    if (!merger_close(&merger, is_fine, error))
        g_clear_pointer(&merger.run, run_free);
    return merger.run;
}
