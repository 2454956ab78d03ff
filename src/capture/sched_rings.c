#include "capture/sched_rings.h"

#include "base/error.h"
#include "base/file.h"
#include "capture/event_open.h"
#include "capture/ring.h"
#include "formats/perf/encode.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    USUAL_RING_BYTES = 8 << 20, /* a tenth of a second of a CPU that does nothing but switch */
    USUAL_TOTAL_BYTES = 256 << 20,
    SMALLEST_RING_BYTES = 64 << 10,
    LARGEST_RING_BYTES = 1 << 30,
    ROUND_MS = 100,

    /* A tracepoint's sample in the ring: a header, the time, the size of the raw record, and that record. */
    SAMPLE_TIME_AT = 8,
    SAMPLE_RAW_SIZE_AT = 16,
    SAMPLE_TYPE_AT = 20,
    SAMPLE_TID_AT = 24,
};

struct cpu_ring {
    struct ring ring;
    uint32_t cpu;
    VEC(int) fds;
    uint64_t last_ns; /* of its latest event */
    uint64_t lost_told;
};

struct sched_rings {
    const struct perf_events *events;
    struct id_map ids; /* the file's, by tracepoint */
    VEC(struct cpu_ring) cpus;
    struct pollfd *polls;
};

/* What the kernel writes is paid for by the traced CPU, so it gets the least: the rest of a sample follows from its
 * ring and its raw record. */
static int open_event(const struct perf_event *event, pid_t pid, uint32_t cpu, size_t ring_size)
{
    struct perf_event_attr attr = event->attr;
    if (attr.type == PERF_TYPE_TRACEPOINT) {
        attr.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;
        attr.sample_id_all = 0;
    }
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)(ring_size / 4);
    int fd;
    while ((fd = perf_event_open(&attr, pid, (int)cpu)) < 0 && errno == EINVAL && event_ask_for_less(&attr, errno))
        continue;
    return fd;
}

static bool fail_to_open(const struct perf_event *event, pid_t pid, GError **error)
{
    int number = errno;
    struct refusal refusal = event_explain(&event->attr, pid, number);
    return fail_as(error, event_errno_is_denial(number) ? ERROR_DENIED : ERROR_FAILED, "cannot record %s: %s; %s%s",
                   event->attr.context_switch ? "switches" : event->name, refusal.cause,
                   event_errno_is_denial(number) ? "to allow it: " : "", refusal.cure);
}

static void close_ring(struct cpu_ring *ring)
{
    ring_unmap(&ring->ring);
    VEC_EACH(fd, &ring->fds)
        file_close(fd);
    vec_clear(&ring->fds);
}

/* A ring belongs to an event that writes nothing, which is quick to close if the size has to be tried again. */
static bool map_rings(struct sched_rings *rings, pid_t pid, size_t size, GError **error)
{
    const struct perf_event *tracker = &rings->events->list.items[rings->events->list.count - 1];
    for (; size >= MAX(SMALLEST_RING_BYTES, (size_t)getpagesize()); size /= 2) {
        bool fits = true;
        VEC_EACH(ring, &rings->cpus) {
            int fd = open_event(tracker, pid, ring->cpu, size);
            if (fd < 0)
                return fail_to_open(tracker, pid, error);
            vec_push(&ring->fds, fd);
            fits = fits && ring_map(&ring->ring, fd, size);
        }
        if (fits)
            return true;
        VEC_EACH(ring, &rings->cpus)
            close_ring(ring);
    }
    return ring_fail_for_memory(error);
}

static bool open_tracepoints(struct sched_rings *rings, pid_t pid, GError **error)
{
    VEC_EACH(event, &rings->events->list) {
        if (event->attr.type != PERF_TYPE_TRACEPOINT)
            continue;
        id_map_intern(&rings->ids, event->attr.config, 0, perf_event_index(rings->events, event) + 1);
        VEC_EACH(ring, &rings->cpus) {
            int fd = open_event(event, pid, ring->cpu, ring->ring.size);
            if (fd < 0)
                return fail_to_open(event, pid, error);
            vec_push(&ring->fds, fd);
            if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->ring.fd) != 0)
                return fail_errno(error, "cannot connect %s to its ring", event->name);
        }
    }
    return true;
}

struct sched_rings *sched_rings_open(const struct perf_events *events, const number_list *cpus, pid_t pid,
                                     uint64_t total_bytes, GError **error)
{
    struct sched_rings *rings = g_new0(struct sched_rings, 1);
    rings->events = events;
    rings->polls = g_new0(struct pollfd, cpus->count + 1);
    VEC_EACH(cpu, cpus)
        vec_push(&rings->cpus, (struct cpu_ring){.cpu = *cpu});
    raise_soft_limit(RLIMIT_NOFILE);
    raise_soft_limit(RLIMIT_MEMLOCK);
    uint64_t share = total_bytes ? total_bytes / cpus->count : MIN(USUAL_RING_BYTES, USUAL_TOTAL_BYTES / cpus->count);
    size_t size = (size_t)1 << (g_bit_storage(CLAMP(share, SMALLEST_RING_BYTES, LARGEST_RING_BYTES)) - 1);
    if (!map_rings(rings, pid, size, error) || !open_tracepoints(rings, pid, error)) {
        sched_rings_free(rings);
        return NULL;
    }
    for (size_t i = 0; i < cpus->count; i++)
        rings->polls[i + 1] = (struct pollfd){rings->cpus.items[i].ring.fd, .events = POLLIN};
    return rings;
}

static G_NORETURN void hold_until_released(const struct cpu_ring *ring, int gate_fd)
{
    int highest = gate_fd;
    VEC_EACH(fd, &ring->fds)
        highest = MAX(highest, *fd);
    for (int fd = 0; fd < highest; fd++) {
        bool is_kept = fd == gate_fd;
        VEC_EACH(kept, &ring->fds)
            is_kept |= fd == *kept;
        if (!is_kept)
            close(fd);
    }
    closefrom(highest + 1);
    char nothing;
    _exit(chdir("/") != 0 || read(gate_fd, &nothing, 1) != 0);
}

/* The last close of each tracepoint waits for a grace period of the kernel's, over a second for them all. So a process
 * that has nothing else open does that waiting. It ends once the result is closed. */
static int leave_last_close_to_child(const struct sched_rings *rings)
{
    int gate[2];
    if (rings->cpus.items[0].fds.count < 2 || pipe2(gate, O_CLOEXEC) != 0)
        return -1;
    if (fork() == 0)
        hold_until_released(rings->cpus.items, gate[0]);
    close(gate[0]);
    return gate[1];
}

void sched_rings_free(struct sched_rings *rings)
{
    if (!rings)
        return;
    AUTO_FD int gate_fd = leave_last_close_to_child(rings);
    VEC_EACH(ring, &rings->cpus)
        close_ring(ring);
    vec_clear(&rings->cpus);
    id_map_clear(&rings->ids);
    g_free(rings->polls);
    g_free(rings);
}

void sched_rings_wait(struct sched_rings *rings, int other_fd)
{
    rings->polls[0] = (struct pollfd){other_fd, .events = POLLIN};
    poll(rings->polls, rings->cpus.count + 1, ROUND_MS);
    for (size_t i = 1; i <= rings->cpus.count; i++)
        if (rings->polls[i].revents & POLLHUP)
            rings->polls[i].fd = -1;
}

struct draining {
    const struct sched_rings *rings;
    struct cpu_ring *ring;
    struct feed *feed;
    uint64_t start_ns, end_ns;
};

static void take_sample(const struct draining *draining, const uint8_t *record)
{
    uint64_t time_ns = load_u64(record + SAMPLE_TIME_AT);
    if (time_ns < draining->start_ns || time_ns > draining->end_ns)
        return;
    draining->ring->last_ns = time_ns;
    size_t raw_size = record_size(record) - (size_t)SAMPLE_RAW_SIZE_AT;
    struct raw_sample_start start = {
        .header = {PERF_RECORD_SAMPLE, record_misc(record), (uint16_t)(sizeof start + raw_size)},
        .id = id_map_get(&draining->rings->ids, load_u16(record + SAMPLE_TYPE_AT), 0),
        .pid = -1, /* the recorder knows it */
        .tid = (int32_t)load_u32(record + SAMPLE_TID_AT),
        .time_ns = time_ns,
        .cpu = draining->ring->cpu};
    uint8_t *out = buffer_extend(feed_records(draining->feed), start.header.size);
    memcpy(out, &start, sizeof start);
    memcpy(out + sizeof start, record + SAMPLE_RAW_SIZE_AT, raw_size);
}

static void take_record(const uint8_t *record, void *context)
{
    const struct draining *draining = context;
    struct cpu_ring *ring = draining->ring;
    if (G_LIKELY(record_type(record) == PERF_RECORD_SAMPLE)) {
        take_sample(draining, record);
    } else if (record_type(record) == PERF_RECORD_LOST) {
        /* The gap starts at the event before it, and not when the kernel had room again. */
        uint64_t count = load_u64(record + RECORD_HEADER_SIZE + 8);
        ring->lost_told += count;
        if (draining->start_ns != UINT64_MAX)
            feed_lost(draining->feed, MAX(ring->last_ns, draining->start_ns), ring->cpu, count);
    } else if (record_type(record) != PERF_RECORD_THROTTLE && record_type(record) != PERF_RECORD_UNTHROTTLE) {
        uint64_t time_ns = record_time(draining->rings->events->list.items, record);
        bool is_switch = record_type(record) == PERF_RECORD_SWITCH_CPU_WIDE;
        if (time_ns > draining->end_ns || (is_switch && time_ns < draining->start_ns))
            return;
        ring->last_ns = time_ns;
        feed_kernel_record(draining->feed, record);
    }
}

void sched_rings_drain(struct sched_rings *rings, struct feed *feed, uint64_t start_ns, uint64_t end_ns)
{
    VEC_EACH(ring, &rings->cpus)
        ring_drain(&ring->ring, take_record, &(struct draining){rings, ring, feed, start_ns, end_ns});
}

void sched_rings_disable(struct sched_rings *rings)
{
    VEC_EACH(ring, &rings->cpus)
        VEC_EACH(fd, &ring->fds)
            ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

void sched_rings_feed_untold_losses(struct sched_rings *rings, struct feed *feed)
{
    VEC_EACH(ring, &rings->cpus) {
        uint64_t lost = 0;
        VEC_EACH(fd, &ring->fds)
            lost += event_read_totals(*fd).lost;
        if (lost > ring->lost_told)
            feed_lost(feed, ring->last_ns, ring->cpu, lost - ring->lost_told);
    }
}
