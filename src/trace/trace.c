#include "trace/trace.h"

#include "base/clock.h"
#include "base/count_folder.h"
#include "base/error.h"
#include "base/output_file.h"
#include "capture/sched_capture.h"
#include "capture/targets.h"
#include "formats/zones/function_names.h"
#include "trace/collector.h"
#include "trace/launch.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

struct session {
    const struct trace_plan *plan;
    struct collector *collector;
    struct child *child;
    struct output_file output; /* with a folder, only what it has displaced */
    struct output_file file;
    char *paths[3]; /* in a folder: the zones, the samples and the schedule */
    struct zone_writer *writer;
    ZSTD_CCtx *packer;
    struct sched_capture *schedule;
    GThread *thread;
    int stop_fd;
    bool has_run;
    GError *end_error;
};

enum {
    ZONES_PATH,
    SAMPLES_PATH,
    SCHEDULE_PATH
};

void trace_plan_clear(struct trace_plan *plan)
{
    g_clear_pointer(&plan->mark_names, g_hash_table_unref);
    g_strfreev(plan->environment);
    g_strfreev(plan->preloads);
    VEC_EACH(source, &plan->sources)
        if (source->free)
            source->free(source->context);
    vec_clear(&plan->sources);
}

static size_t pack(void *context, uint8_t *packed, const uint8_t *bytes, size_t size)
{
    struct session *session = context;
    if (!size || collector_is_behind(session->collector))
        return 0;
    size_t packed_size = ZSTD_compress2(session->packer, packed, size - 1, bytes, size);
    return ZSTD_isError(packed_size) ? 0 : packed_size;
}

/* The path is taken as a file first, which puts the previous capture aside and refuses a folder of the user's. */
static bool create_output(struct session *session, GError **error)
{
    const struct trace_plan *plan = session->plan;
    if (!plan->samples && !plan->schedules)
        return output_file_create(&session->file, plan->record.output, error);
    if (!output_file_create(&session->output, plan->record.output, error) ||
        !output_file_become_folder(&session->output, error))
        return false;
    const char *folder = session->output.path;
    const char *names[] = {TRACE_ZONES_FILE, TRACE_SAMPLES_FILE, TRACE_SCHEDULE_FILE};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        session->paths[i] = g_build_filename(folder, names[i], NULL);
    return output_file_create(&session->file, session->paths[ZONES_PATH], error);
}

static void withdraw_output(struct session *session)
{
    sched_capture_free(g_steal_pointer(&session->schedule));
    output_file_withdraw(&session->file);
    if (session->paths[ZONES_PATH])
        rmdir(session->output.path);
    output_file_withdraw(&session->output);
}

static void write_mark_name(void *id, void *text, void *writer)
{
    zone_write_mark_name(writer, GPOINTER_TO_UINT(id), text);
}

static bool start_file(struct session *session, GError **error)
{
    ZSTD_CCtx_setParameter(session->packer, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(session->packer, ZSTD_c_checksumFlag, 1);
    struct zone_writer *writer = session->writer = zone_writer_new(&(struct zone_writer_settings){
        .fd = session->file.fd, .last_bytes = session->plan->last_mb << 20, .pack = pack, .context = session});
    if (!writer)
        return fail_errno(error, "cannot get memory for the trace");
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1024);
    struct run_facts facts = targets_describe(&session->plan->record, strings);
    zone_write_fact(writer, "command", facts.command);
    zone_write_fact(writer, "host", facts.host);
    if (facts.rank)
        zone_write_fact(writer, "rank", facts.rank);
    zone_write_fact(writer, "kernel_release", facts.kernel_release);
    zone_write_fact(writer, "architecture", facts.architecture);
    zone_write_fact(writer, "cpu_model", facts.cpu_model);
    zone_write_fact(writer, "recorder", facts.recorder);
    if (session->plan->mark_names)
        g_hash_table_foreach(session->plan->mark_names, write_mark_name, writer);
    VEC_EACH(source, &session->plan->sources)
        if (source->start && !source->start(source->context, writer, session->child->pid, error))
            return false;
    return !(errno = zone_writer_flush(writer)) || fail_errno(error, "cannot write %s", session->file.path);
}

static void *collect(void *context)
{
    struct session *session = context;
    const struct trace_source *sources = session->plan->sources.items;
    g_autofree uint64_t *due_ns = g_new0(uint64_t, session->plan->sources.count);
    collector_bind_to_thread(session->collector);
    for (uint64_t sleep_ns = 0;
         ppoll(&(struct pollfd){session->stop_fd, POLLIN, 0}, 1, &(struct timespec){0, (long)sleep_ns}, NULL) <= 0;) {
        uint64_t now_ns = clock_now_ns();
        for (size_t i = 0; i < session->plan->sources.count; i++)
            if (sources[i].poll && now_ns >= due_ns[i]) {
                due_ns[i] = now_ns + sources[i].poll_ns;
                sources[i].poll(sources[i].context, session->writer, now_ns);
            }
        sleep_ns = collector_drain(session->collector, session->writer);
    }
    return NULL;
}

static bool start_collecting(struct session *session, GError **error)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    session->thread = g_thread_try_new("hotlens-zones", collect, session, error);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return session->thread != NULL;
}

static void stop_collecting(struct session *session)
{
    if (session->thread) {
        eventfd_write(session->stop_fd, 1);
        g_thread_join(g_steal_pointer(&session->thread));
    }
}

static void note_who_was_missed(struct session *session)
{
    const struct trace_greeting *greeting = &collector_memory(session->collector)->greeting;
    if (greeting->refused)
        zone_write_note(session->writer, "zones_refused", "The zones of some programs are missing",
                        "their libhotlens is of another release, or they could not map the trace's memory",
                        "link them with this release, or try a smaller --buffer-size");
    else if (!greeting->joined && !session->plan->sources.count)
        zone_write_note(session->writer, "no_zones", "No program recorded any zones", "none of them loaded libhotlens",
                        "add zones from hotlens.h, or build with -finstrument-functions (docs/tracing.md)");
    if (collector_has_live_threads(session->collector))
        zone_write_note(session->writer, "still_running", "Some traced processes outlived the command",
                        "the trace ends with the command", "have the command wait for them");
}

/* As soon as the command has ended, while signals are still held back. */
static void end_trace(void *context)
{
    struct session *session = context;
    session->has_run = true;
    stop_collecting(session);
    struct zone_ending ending = collector_end(session->collector, session->writer);
    if (session->schedule)
        sched_capture_stop(session->schedule, &session->end_error);
    VEC_EACH(source, &session->plan->sources)
        if (source->finish)
            source->finish(source->context, session->writer);
    note_who_was_missed(session);
    if (session->child->has_exited) {
        ending.time_ns = session->child->exited_ns;
        ending.exit_status_plus_one = (uint64_t)child_exit_status(session->child) + 1;
    }
    if ((errno = zone_writer_finish(session->writer, ending)) && !session->end_error)
        fail_errno(&session->end_error, "cannot write %s", session->file.path);
}

static bool run_sampled(struct session *session, GError **error)
{
    struct record_plan plan = session->plan->record;
    plan.output = session->paths[SAMPLES_PATH];
    plan.child = session->child;
    plan.after_sampling = end_trace;
    plan.context = session;
    g_autoptr(recorded_run) run = run_new();
    return record(&plan, &(struct read_options){.drops_callers = true}, run, &(struct record_outcome){0}, error);
}

static bool run_alone(struct session *session, GError **error)
{
    struct run_watch *watch = run_watch_new(session->child, session->plan->record.duration_ns);
    bool has_started = child_start(session->child, error);
    while (has_started && !run_watch_is_over(watch))
        poll(&(struct pollfd){run_watch_fd(watch), POLLIN, 0}, 1, -1);
    if (has_started)
        end_trace(session);
    run_watch_free(watch);
    return has_started;
}

static bool start_schedule(struct session *session, GError **error)
{
    if (!session->plan->schedules)
        return true;
    struct record_plan plan = {.output = session->paths[SCHEDULE_PATH], .command = session->plan->record.command};
    return (session->schedule = sched_capture_start(&plan, session->child, error)) != NULL;
}

static bool run_session(struct session *session, GError **error)
{
    const struct trace_plan *plan = session->plan;
    if (!(session->collector = collector_new(plan->buffer_mb ? (uint32_t)plan->buffer_mb : DEFAULT_BUFFER_MB)))
        return fail_errno(error, "cannot make the memory for zones (--buffer-size sets its size)");
    if (!(session->child = prepare_traced_child(plan, collector_fd(session->collector), error)))
        return false;

    bool is_done = create_output(session, error) && start_file(session, error) && start_schedule(session, error) &&
                   start_collecting(session, error) &&
                   (plan->samples ? run_sampled(session, error) : run_alone(session, error));
    stop_collecting(session);
    if (!session->has_run)
        withdraw_output(session);
    if (is_done && session->end_error) {
        g_propagate_error(error, g_steal_pointer(&session->end_error));
        return false;
    }
    return is_done && zone_file_add_function_names(session->file.fd, error);
}

bool trace_run(const struct trace_plan *plan, struct record_outcome *outcome, GError **error)
{
    struct session session = {
        .plan = plan, .output.fd = -1, .file.fd = -1, .packer = ZSTD_createCCtx(), .stop_fd = eventfd(0, EFD_CLOEXEC)};
    bool is_done = run_session(&session, error);
    *outcome = (struct record_outcome){.has_file = session.has_run};
    if (session.has_run) {
        outcome->exit_status = child_exit_status(session.child);
        outcome->was_interrupted = child_was_interrupted(session.child);
    }
    sched_capture_free(session.schedule);
    child_free(session.child);
    zone_writer_free(session.writer);
    collector_free(session.collector);
    ZSTD_freeCCtx(session.packer);
    output_file_clear(&session.file);
    output_file_clear(&session.output);
    for (size_t i = 0; i < G_N_ELEMENTS(session.paths); i++)
        g_free(session.paths[i]);
    g_clear_error(&session.end_error);
    close(session.stop_fd);
    return is_done;
}
