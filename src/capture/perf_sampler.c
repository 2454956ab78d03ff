#include "capture/perf_sampler.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "capture/rate_control.h"
#include "capture/ring.h"
#include "capture/running_tasks.h"
#include "capture/sampling_attr.h"
#include "capture/spe_capture.h"
#include "capture/targets.h"
#include "capture/wakeups.h"
#include "formats/perf/sample.h"
#include "pmu/event.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The kernel reserves the whole copy size in the ring for each sample, and an ordinary user may lock little memory, so
 * the two are sized together: a ring should hold GOOD_RING_MS of samples, and the copy shrinks to make it hold
 * LEAST_RING_MS. */
enum {
    GOOD_RING_MS = 60,
    LEAST_RING_MS = 16,
    LEAST_STACK_BYTES = 8192,
    SAMPLE_BYTES = 512, /* without its stack */
    USUAL_RING_BYTES = 512 << 10,
    SMALLEST_RING_BYTES = 64 << 10,
    LARGEST_RING_BYTES = 32 << 20,
    ALL_RINGS_BYTES = 256 << 20,
    ROUND_MS = 20, /* binaries have to be opened before a short-lived one is deleted */
    QUICK_FREQUENCY = 4999,
};

struct perf_sampler {
    const struct record_plan *plan;
    struct child *child;
    struct perf_events *events;
    number_list cpus;
    number_list tids; /* just -1 for whole CPUs */
    VEC(int) fds;
    size_t usual_count; /* of `fds`; the rest are for the quicker rate */
    number_list owners; /* for each of the usual `fds`, the index of its event */
    int leader_fd;      /* of the group being opened */
    struct ring *rings; /* one for each of `cpus` */
    struct spe_capture spe;
    struct feed *feed;
    struct rate_control rate;
    uint64_t lost_told; /* by the rings' own records */
};

static double samples_per_ms(const struct perf_event_attr *attr)
{
    /* A program that touches fresh memory takes up to a million page faults a second. */
    if (!attr->freq && attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_PAGE_FAULTS)
        return MIN(1e6 / (double)attr->sample_period, 1e5) / 1000;
    /* Threads that share a lock switch in bursts of many more, but 32 MB is the largest ring anyway. */
    if (!attr->freq && attr->context_switch && attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES)
        return 16;
    /* For another event with a fixed period, a guess: it fires about as often as a fast CPU's cycles. */
    double per_second =
        attr->freq ? (double)attr->sample_freq : (event_counts_time(attr) ? 1e9 : 4e9) / (double)attr->sample_period;
    return MIN(per_second, attr->freq || event_counts_time(attr) ? 1e5 : 4e3) / 1000;
}

static size_t good_ring_size(const struct perf_sampler *sampler)
{
    double bytes = 0;
    VEC_EACH(event, &sampler->events->list)
        bytes += GOOD_RING_MS * samples_per_ms(&event->attr) * (SAMPLE_BYTES + event->attr.sample_stack_user);
    /* SPE needs a part of the locked memory for its own rings. */
    size_t size = sampler->events->list.items[0].is_spe ? USUAL_RING_BYTES / 2 : USUAL_RING_BYTES;
    while ((double)size < bytes && size < LARGEST_RING_BYTES && 2 * size * sampler->cpus.count <= ALL_RINGS_BYTES)
        size *= 2;
    return size;
}

static void fit_events_to_ring(struct perf_sampler *sampler, size_t ring_size)
{
    double samples = 0;
    VEC_EACH(event, &sampler->events->list)
        samples += LEAST_RING_MS * samples_per_ms(&event->attr);
    uint32_t room = (uint32_t)CLAMP((double)ring_size / MAX(samples, 8), LEAST_STACK_BYTES, MAX_STACK_BYTES) & ~7U;
    VEC_EACH(event, &sampler->events->list) {
        if (!sampler->plan->stack_bytes)
            event->attr.sample_stack_user = MIN(event->attr.sample_stack_user, room);
        event->attr.watermark = 1;
        event->attr.wakeup_watermark = (uint32_t)(ring_size / 4);
    }
}

static void close_events(struct perf_sampler *sampler)
{
    spe_capture_clear(&sampler->spe);
    for (size_t i = 0; sampler->rings && i < sampler->cpus.count; i++)
        ring_unmap(&sampler->rings[i]);
    VEC_EACH(fd, &sampler->fds)
        file_close(fd);
    sampler->fds.count = sampler->owners.count = 0;
}

enum opening {
    OPENED,
    RING_TOO_LARGE,
    OPEN_FAILED,
};

static enum opening open_event(struct perf_sampler *sampler, struct perf_event *event, pid_t tid, size_t cpu_index,
                               size_t ring_size, GError **error)
{
    uint32_t cpu = sampler->cpus.items[cpu_index];
    if (!event->follows_leader)
        sampler->leader_fd = -1;
    if (event->cpus && !number_list_has(event->cpus, cpu))
        return OPENED;
    /* Arm's driver checks that a group fits only if its events are due to start, and one that does not never runs. */
    struct perf_event_attr attr = event->attr;
    attr.enable_on_exec = 1;
    attr.read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    int fd = perf_event_open_with(&attr, tid, (int)cpu, sampler->leader_fd, 0);
    if (sampler->leader_fd < 0)
        sampler->leader_fd = fd;
    if (fd < 0 && errno == ESRCH && sampler->tids.count > 1)
        return OPENED; /* the thread has just exited */
    if (fd < 0) {
        sampling_attr_explain(event, tid, error);
        return OPEN_FAILED;
    }
    vec_push(&sampler->fds, fd);
    vec_push(&sampler->owners, perf_event_index(sampler->events, event));
    struct ring *ring = &sampler->rings[cpu_index];
    if (!ring->control && !ring_map(ring, fd, ring_size))
        return RING_TOO_LARGE;
    uint64_t id;
    if ((ring->fd != fd && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0) ||
        ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0) {
        fail_errno(error, "cannot connect %s to its ring", event->name);
        return OPEN_FAILED;
    }
    perf_events_add_id(sampler->events, event, id);
    if (event->is_spe)
        spe_capture_add(&sampler->spe, cpu_index, cpu, ring, fd);
    return OPENED;
}

static enum opening open_events(struct perf_sampler *sampler, size_t ring_size, GError **error)
{
    close_events(sampler);
    fit_events_to_ring(sampler, ring_size);
    enum opening result = OPENED;
    VEC_EACH(tid, &sampler->tids)
        for (size_t cpu = 0; cpu < sampler->cpus.count; cpu++)
            VEC_EACH(event, &sampler->events->list)
                if ((result = open_event(sampler, event, (pid_t)*tid, cpu, ring_size, error)) != OPENED)
                    return result;
    return result;
}

static bool open_with_largest_ring(struct perf_sampler *sampler, GError **error)
{
    size_t smallest = MAX(SMALLEST_RING_BYTES, (size_t)getpagesize());
    size_t size = sampler->plan->ring_bytes ? MAX(sampler->plan->ring_bytes, smallest) : good_ring_size(sampler);
    for (; size >= smallest; size /= 2) {
        enum opening result = open_events(sampler, size, error);
        if (result != RING_TOO_LARGE)
            return result == OPENED;
    }
    return ring_fail_for_memory(error);
}

static bool attach(struct perf_sampler *sampler, GError **error)
{
    for (int try = 1; open_with_largest_ring(sampler, error); try++)
        if (try == ATTACH_TRIES || !targets_have_grown(sampler->plan, sampler->child, &sampler->tids))
            return true;
    return false;
}

/* The first thread may have exited, so the events are tried on one that has not. */
static bool settle_events(struct perf_sampler *sampler, bool *without_kernel, GError **error)
{
    for (size_t i = 0;; i++) {
        g_autoptr(GError) problem = NULL;
        perf_events_clear(sampler->events);
        if (sampling_attr_settle(sampler->plan, (pid_t)sampler->tids.items[i], (int)sampler->cpus.items[0],
                                 sampler->events, without_kernel, &problem)) {
            if (sampler->plan->records_waits &&
                sampling_attr_may_sample_switches((pid_t)sampler->tids.items[i], (int)sampler->cpus.items[0]))
                sampling_attr_add_waits(sampler->plan, true, sampler->events);
            return true;
        }
        if (problem->code != ERROR_NOT_FOUND || i + 1 == sampler->tids.count) {
            problem->code = problem->code == ERROR_NOT_FOUND ? ERROR_FAILED : problem->code;
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
    }
}

struct perf_sampler *perf_sampler_open(const struct record_plan *plan, struct child *child, struct perf_events *events,
                                       bool *without_kernel, GError **error)
{
    struct perf_sampler *sampler = g_new(struct perf_sampler, 1);
    *sampler = (struct perf_sampler){.plan = plan, .child = child, .events = events};
    raise_soft_limit(RLIMIT_NOFILE);
    raise_soft_limit(RLIMIT_MEMLOCK);
    if (targets_find_cpus(plan, &sampler->cpus, error) && targets_find_threads(plan, child, &sampler->tids, error) &&
        settle_events(sampler, without_kernel, error)) {
        sampler->rings = g_new0(struct ring, sampler->cpus.count);
        if (attach(sampler, error) && events_leave_descriptors(false, error) &&
            spe_capture_map(&sampler->spe, plan->aux_bytes, error))
            return sampler;
    }
    perf_sampler_free(sampler);
    return NULL;
}

void perf_sampler_free(struct perf_sampler *sampler)
{
    if (!sampler)
        return;
    close_events(sampler);
    vec_clear(&sampler->fds);
    vec_clear(&sampler->owners);
    vec_clear(&sampler->cpus);
    vec_clear(&sampler->tids);
    g_free(sampler->rings);
    g_free(sampler);
}

static void take_record(const uint8_t *record, void *context)
{
    struct perf_sampler *sampler = context;
    if (record_type(record) == PERF_RECORD_LOST)
        sampler->lost_told += load_u64(record + RECORD_HEADER_SIZE + 8);
    sampler->rate.samples += record_type(record) == PERF_RECORD_SAMPLE;
    sampler->rate.exits += record_type(record) == PERF_RECORD_EXIT;
    spe_capture_note(&sampler->spe, record);
    feed_kernel_record(sampler->feed, record);
}

void perf_sampler_drain(void *context)
{
    struct perf_sampler *sampler = context;
    for (size_t i = 0; i < sampler->cpus.count; i++)
        ring_drain(&sampler->rings[i], take_record, sampler);
}

static void drain_trace(struct perf_sampler *sampler, bool is_last)
{
    spe_capture_drain(&sampler->spe, sampler->feed, sampler->tids.count == 1 ? (pid_t)sampler->tids.items[0] : -1,
                      is_last);
}

static void control_events(const struct perf_sampler *sampler, size_t first, size_t end, unsigned long request)
{
    for (size_t i = first; i < end; i++)
        ioctl(sampler->fds.items[i], request, 0);
}

/* A disabled twin of the event, at the quicker rate. The first's period cannot be changed instead: for a clock, the
 * kernel would go on giving samples the old one. */
static void open_quick_events(struct perf_sampler *sampler)
{
    const struct record_plan *plan = sampler->plan;
    struct perf_event_attr attr = sampler->events->list.items[0].attr;
    sampler->usual_count = sampler->fds.count;
    if (plan->is_rate_chosen || !plan_measures_command(plan) || sampler->events->list.count > 1 || !attr.freq ||
        !(event_counts_time(&attr) || event_counts_cycles(&attr)))
        return;
    uint64_t room_hz = sampler->rings[0].size / (SAMPLE_BYTES + attr.sample_stack_user) * 1000 / LEAST_RING_MS;
    sampler->rate = (struct rate_control){(double)attr.sample_freq, .quick_hz = (double)MIN(room_hz, QUICK_FREQUENCY)};
    attr.sample_freq = (uint64_t)sampler->rate.quick_hz;
    attr.enable_on_exec = 0;
    bool is_open = sampler->rate.quick_hz > 1.5 * sampler->rate.usual_hz;
    for (size_t i = 0; is_open && i < sampler->cpus.count; i++) {
        vec_push(&sampler->fds, perf_event_open(&attr, sampler->child->pid, (int)sampler->cpus.items[i]));
        is_open =
            ioctl(sampler->fds.items[sampler->fds.count - 1], PERF_EVENT_IOC_SET_OUTPUT, sampler->rings[i].fd) == 0;
    }
    while (!is_open && sampler->fds.count > sampler->usual_count)
        file_close(&sampler->fds.items[--sampler->fds.count]);
}

/* Whichever is on also reports the tasks and their mappings, so the two overlap for a moment. */
static void follow_rate(struct perf_sampler *sampler)
{
    size_t bounds[] = {0, sampler->usual_count, sampler->fds.count};
    if (bounds[1] == bounds[2] || !rate_control_update(&sampler->rate))
        return;
    size_t on = sampler->rate.is_quick;
    control_events(sampler, bounds[on], bounds[on + 1], PERF_EVENT_IOC_ENABLE);
    control_events(sampler, bounds[1 - on], bounds[2 - on], PERF_EVENT_IOC_DISABLE);
}

/* A ring reports a loss only with its next record, so the last one has to be asked for. */
static void feed_untold_losses(struct perf_sampler *sampler)
{
    uint64_t lost = 0;
    VEC_EACH(fd, &sampler->fds)
        lost += event_read_totals(*fd).lost;
    if (lost > sampler->lost_told)
        feed_lost(sampler->feed, clock_now_ns(), ANY_CPU, lost - sampler->lost_told);
}

double perf_sampler_running_share(const struct perf_sampler *sampler, const struct perf_event *event)
{
    /* On each CPU, a task's event is enabled wherever the task runs. So it has to be on them all to tell. */
    bool follows_task = !plan_takes_whole_cpus(sampler->plan);
    if (sampler->events->list.count == 1 || (follows_task && (event->cpus || sampler->plan->cpus.count)))
        return 1;
    double enabled_ns = 0;
    double running_ns = 0;
    for (size_t i = 0; i < sampler->owners.count; i++) {
        if (sampler->owners.items[i] == perf_event_index(sampler->events, event)) {
            struct event_totals totals = event_read_totals(sampler->fds.items[i]);
            enabled_ns += (double)totals.enabled_ns / (follows_task ? (double)sampler->cpus.count : 1);
            running_ns += (double)totals.running_ns;
        }
    }
    return enabled_ns > 0 ? running_ns / enabled_ns : 1;
}

static void feed_what_is_running(struct perf_sampler *sampler)
{
    const struct record_plan *plan = sampler->plan;
    /* Sampling starts inside execve, a moment before the kernel names the task. */
    if (plan_measures_command(plan)) {
        g_autofree char *name = g_path_get_basename(plan->command[0]);
        name[MIN(strlen(name), KERNEL_NAME_LENGTH)] = '\0';
        feed_comm(sampler->feed, 0, (struct task_id){sampler->child->pid, sampler->child->pid}, name, false);
    }
    if (plan_takes_whole_cpus(plan))
        feed_all_running_processes(sampler->feed, true, perf_sampler_drain, sampler);
    VEC_EACH(pid, &plan->processes)
        feed_running_process(sampler->feed, (pid_t)*pid);
    VEC_EACH(tid, &plan->threads)
        feed_running_process(sampler->feed, (pid_t)*tid);
    const struct perf_event *waits = perf_events_with_id(sampler->events, OUTSIDE_WAIT_ID);
    if (waits && (plan->processes.count || plan->threads.count))
        VEC_EACH(tid, &sampler->tids)
            feed_running_wait(sampler->feed, (pid_t)*tid, waits->attr.sample_stack_user);
}

static void sample_until_over(struct perf_sampler *sampler, struct run_watch *watch, int poller)
{
    size_t live_events = sampler->fds.count;
    bool is_recording = true;
    while (!run_watch_is_over(watch) && (sampler->child || (live_events && is_recording))) {
        struct epoll_event ready[64];
        int count = epoll_wait(poller, ready, G_N_ELEMENTS(ready), ROUND_MS);
        for (int i = 0; i < count; i++)
            if ((ready[i].events & EPOLLHUP) && epoll_ctl(poller, EPOLL_CTL_DEL, ready[i].data.fd, NULL) == 0)
                live_events--;
        perf_sampler_drain(sampler);
        drain_trace(sampler, false);
        if (is_recording && spe_capture_needs_restart(&sampler->spe))
            control_events(sampler, 0, sampler->usual_count, PERF_EVENT_IOC_ENABLE);
        if (is_recording)
            follow_rate(sampler);
        /* If the file cannot be written, the command still runs to its end. */
        if (is_recording && !(is_recording = feed_end_round(sampler->feed)))
            control_events(sampler, 0, sampler->fds.count, PERF_EVENT_IOC_DISABLE);
    }
}

static bool poll_for(int poller, int fd)
{
    return epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}) == 0;
}

void perf_sampler_begin(struct perf_sampler *sampler, struct feed *feed)
{
    sampler->feed = feed;
    open_quick_events(sampler);
    spe_capture_describe(&sampler->spe, feed);
    VEC_EACH(event, &sampler->events->list) {
        if (!event->attr.exclude_kernel) {
            feed_running_kernel(feed);
            break;
        }
    }
    /* Enabled first, so that nothing mapped while /proc is being read is missed. */
    if (!plan_measures_command(sampler->plan))
        control_events(sampler, 0, sampler->fds.count, PERF_EVENT_IOC_ENABLE);
    feed_what_is_running(sampler);
}

void perf_sampler_end(struct perf_sampler *sampler)
{
    control_events(sampler, 0, sampler->fds.count, PERF_EVENT_IOC_DISABLE);
    perf_sampler_drain(sampler);
    drain_trace(sampler, true);
    feed_untold_losses(sampler);
}

bool perf_sampler_run(struct perf_sampler *sampler, struct run_watch *watch, struct feed *feed, GError **error)
{
    ask_for_prompt_wakeups();
    perf_sampler_begin(sampler, feed);
    AUTO_FD int poller = epoll_create1(EPOLL_CLOEXEC);
    bool can_poll = poll_for(poller, run_watch_fd(watch));
    VEC_EACH(fd, &sampler->fds)
        can_poll = can_poll && poll_for(poller, *fd);
    if (!can_poll)
        return fail_errno(error, "cannot wait for samples");
    if (sampler->child && !child_start(sampler->child, error))
        return false;
    int usual_nice = priority_raise();
    sample_until_over(sampler, watch, poller);
    priority_restore(usual_nice);
    perf_sampler_end(sampler);
    return true;
}
