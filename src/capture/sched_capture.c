#include "capture/sched_capture.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "capture/capture_file.h"
#include "capture/running_tasks.h"
#include "capture/sched_events.h"
#include "capture/sched_rings.h"
#include "capture/targets.h"
#include "capture/wakeups.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#define FIRST_PID_NAMESPACE 0xeffffffc /* its inode, which the kernel fixes */

enum {
    WATCH_MS = 200
};

struct sched_capture {
    struct record_plan plan;
    const struct child *child;
    struct capture_file file;
    number_list cpus;
    struct sched_rings *rings;
    bool knows_tasks; /* /proc numbers them as the events do */
    GThread *thread;  /* NULL once it has stopped */
    int stop_fd;
    _Atomic uint64_t end_ns;
    atomic_bool has_failed;
};

static bool open_rings(struct sched_capture *capture, pid_t pid, GError **error)
{
    capture->plan.all_cpus = pid == -1;
    capture->rings = sched_rings_open(&capture->file.events, &capture->cpus, pid, capture->plan.ring_bytes, error);
    if (!capture->rings)
        perf_events_clear(&capture->file.events);
    return capture->rings != NULL;
}

static bool is_in_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != FIRST_PID_NAMESPACE;
}

static bool open_tracepoints(struct sched_capture *capture, GError **error)
{
    if (!sched_events_add_tracepoints(&capture->file.events))
        return fail_as(error, ERROR_DENIED, "tracefs cannot be read");
    struct perf_event_attr *tracker = &sched_events_add_tracker(&capture->file.events, false)->attr;
    capture->knows_tasks = !is_in_pid_namespace();
    tracker->comm = tracker->comm_exec = tracker->task = capture->knows_tasks;
    if (!open_rings(capture, -1, error))
        return false;
    if (!capture->knows_tasks)
        capture_file_add_refusal(&capture->file, "host_task_ids",
                                 "Thread ids are the host's, and older threads are not grouped by process",
                                 refusal_of("hotlens ran in a container", "run it on the host, or with --pid=host"));
    return true;
}

static bool open_switches_of_machine(struct sched_capture *capture)
{
    /* Outside a container's namespace, every thread would pass for the idle task. */
    if (is_in_pid_namespace())
        return false;
    sched_events_add_tracker(&capture->file.events, true);
    if (!open_rings(capture, -1, NULL))
        return false;
    capture->knows_tasks = true;
    capture_file_add_refusal(&capture->file, "switches_only",
                             "Only switches were recorded: no wakings, frequencies, idle states or interrupts",
                             refusal_of("this user may not use the kernel's tracepoints", "run hotlens with sudo"));
    return true;
}

static bool open_switches_of_command(struct sched_capture *capture, GError **error)
{
    struct refusal refusal = permissions_explain(PRIVILEGE_SAMPLE_ALL);
    g_strlcpy(refusal.cure, "run hotlens with sudo", sizeof refusal.cure);
    if (!capture->child)
        return fail_as(error, ERROR_DENIED,
                       "cannot record the whole machine: %s; %s, or give a command after -- for its own switches",
                       refusal.cause, refusal.cure);
    struct perf_event_attr *attr = &sched_events_add_tracker(&capture->file.events, true)->attr;
    attr->disabled = attr->enable_on_exec = attr->inherit = 1;
    capture->knows_tasks = false;
    capture_file_add_refusal(&capture->file, "own_switches_only",
                             "Only the command's own switches were recorded: no other threads, wakings, frequencies, "
                             "idle states or interrupts",
                             refusal);
    return open_rings(capture, capture->child->pid, error);
}

static bool open_most_allowed(struct sched_capture *capture, GError **error)
{
    g_autoptr(GError) problem = NULL;
    bool has_tracepoints = open_tracepoints(capture, &problem);
    if (!has_tracepoints && problem->code != ERROR_DENIED) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    sched_events_describe_cpus(&capture->cpus, has_tracepoints, &capture->file.facts);
    return has_tracepoints || open_switches_of_machine(capture) || open_switches_of_command(capture, error);
}

static void drain_before_start(void *context)
{
    struct sched_capture *capture = context;
    sched_rings_drain(capture->rings, recorder_feed(capture->file.recorder), UINT64_MAX, UINT64_MAX);
}

static void *drain_until_stopped(void *context)
{
    struct sched_capture *capture = context;
    struct feed *feed = recorder_feed(capture->file.recorder);
    uint64_t start_ns = capture->file.facts.start_ns;
    ask_for_prompt_wakeups();
    priority_raise();
    while (capture->end_ns == UINT64_MAX && !capture->has_failed) {
        sched_rings_wait(capture->rings, capture->stop_fd);
        /* A ring that is left to fill says what it lost. */
        if (feed_is_behind(feed))
            continue;
        sched_rings_drain(capture->rings, feed, start_ns, capture->end_ns);
        capture->has_failed = !feed_end_round(feed);
    }
    sched_rings_disable(capture->rings);
    sched_rings_drain(capture->rings, feed, start_ns, capture->end_ns);
    sched_rings_feed_untold_losses(capture->rings, feed);
    return NULL;
}

static bool begin(struct sched_capture *capture, GError **error)
{
    struct capture_file *file = &capture->file;
    if (!targets_find_cpus(&capture->plan, &capture->cpus, error) || !open_most_allowed(capture, error))
        return false;
    capture_file_describe_start(file);
    if (!capture_file_create(file, error))
        return false;
    if (capture->knows_tasks)
        feed_all_running_processes(recorder_feed(file->recorder), false, drain_before_start, capture);
    file->facts.start_ns = clock_now_ns();
    capture->thread = g_thread_try_new("hotlens-rings", drain_until_stopped, capture, error);
    if (!capture->thread)
        capture_file_withdraw(file);
    return capture->thread != NULL;
}

struct sched_capture *sched_capture_start(const struct record_plan *plan, const struct child *child, GError **error)
{
    struct sched_capture *capture = g_new(struct sched_capture, 1);
    *capture = (struct sched_capture){
        .plan = {.output = plan->output, .command = plan->command, .ring_bytes = plan->ring_bytes},
        .child = child,
        .stop_fd = eventfd(0, EFD_CLOEXEC),
        .end_ns = UINT64_MAX};
    capture_file_init(&capture->file, &capture->plan);
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    if (!begin(capture, error))
        sched_capture_free(g_steal_pointer(&capture));
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return capture;
}

static void stop_draining(struct sched_capture *capture)
{
    capture->end_ns = clock_now_ns();
    eventfd_write(capture->stop_fd, 1);
    g_thread_join(g_steal_pointer(&capture->thread));
    capture->file.facts.end_ns = capture->end_ns;
}

bool sched_capture_stop(struct sched_capture *capture, GError **error)
{
    stop_draining(capture);
    capture_file_close(&capture->file, capture->child);
    sched_rings_free(g_steal_pointer(&capture->rings));
    if (capture->file.write_error)
        g_propagate_error(error, g_error_copy(capture->file.write_error));
    return !capture->file.write_error;
}

void sched_capture_free(struct sched_capture *capture)
{
    if (!capture)
        return;
    if (capture->thread) {
        stop_draining(capture);
        capture_file_withdraw(&capture->file);
    }
    sched_rings_free(capture->rings);
    capture_file_clear(&capture->file);
    vec_clear(&capture->cpus);
    file_close(&capture->stop_fd);
    g_free(capture);
}

/* If the file cannot be written, a command still runs to its end. */
static void wait_until_over(struct sched_capture *capture, struct run_watch *watch, uint64_t duration_ns,
                            void (*show_elapsed)(double fraction))
{
    while (!run_watch_is_over(watch) && (capture->child || !capture->has_failed)) {
        uint64_t elapsed_ns = clock_now_ns() - capture->file.facts.start_ns;
        if (show_elapsed)
            show_elapsed(duration_ns ? MIN((double)elapsed_ns / (double)duration_ns, 1) : -1);
        poll(&(struct pollfd){run_watch_fd(watch), .events = POLLIN}, 1, WATCH_MS);
    }
}

bool record_schedule(const struct record_plan *plan, void (*show_elapsed)(double fraction),
                     const struct read_options *reading, struct run *run, struct record_outcome *outcome,
                     GError **error)
{
    *outcome = (struct record_outcome){0};
    struct child *child = plan->command ? child_prepare(plan->command, error) : NULL;
    if (plan->command && !child)
        return false;
    struct run_watch *watch = run_watch_new(child, plan->duration_ns);
    struct sched_capture *capture = sched_capture_start(plan, child, error);
    bool is_recorded = capture && (!child || child_start(child, error));
    if (is_recorded) {
        wait_until_over(capture, watch, plan->duration_ns, show_elapsed);
        sched_capture_stop(capture, NULL); /* reading back tells of a failure */
        outcome->was_interrupted = child && child_was_interrupted(child);
    }
    run_watch_free(watch); /* from here on, Ctrl-C may end hotlens */
    is_recorded = is_recorded && capture_file_read_back(&capture->file, reading, run, outcome, error);
    sched_capture_free(capture);
    child_free(child);
    return is_recorded;
}
