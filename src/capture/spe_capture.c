#include "capture/spe_capture.h"

#include "base/clock.h"
#include "base/error.h"
#include "formats/perf/encode.h"
#include "formats/spe/metadata.h"
#include "pmu/host.h"

#include <unistd.h>

enum {
    USUAL_AUX_BYTES = 4 << 20,
    ALL_AUX_BYTES = 512 << 20,
};

void spe_capture_add(struct spe_capture *capture, size_t index, uint32_t cpu, const struct ring *ring, int fd)
{
    vec_extend_to(&capture->rings, index + 1);
    if (!capture->rings.items[index].ring)
        capture->rings.items[index] = (struct spe_cpu_ring){ring, fd, .cpu = cpu};
}

static void unmap_all(struct spe_capture *capture)
{
    VEC_EACH(entry, &capture->rings)
        aux_ring_unmap(&entry->aux);
}

static bool map_all(struct spe_capture *capture, size_t size)
{
    VEC_EACH(entry, &capture->rings)
        if (entry->ring && !aux_ring_map(&entry->aux, entry->ring, entry->fd, size))
            return false;
    return true;
}

bool spe_capture_map(struct spe_capture *capture, uint64_t wanted_bytes, GError **error)
{
    size_t smallest = 2 * (size_t)getpagesize();
    size_t size = wanted_bytes ? MAX(wanted_bytes, smallest) : USUAL_AUX_BYTES;
    while (!wanted_bytes && size * capture->rings.count > ALL_AUX_BYTES)
        size /= 2;
    for (; !map_all(capture, size); size /= 2) {
        if (size <= smallest)
            return fail_errno(error,
                              "cannot map SPE's rings; ulimit -l or sysctl kernel.perf_event_mlock_kb may allow it");
        unmap_all(capture);
    }
    return true;
}

void spe_capture_clear(struct spe_capture *capture)
{
    unmap_all(capture);
    vec_clear(&capture->rings);
}

/* The kernel's own conversion leads to its scheduler's clock, which is not the recording's. */
static struct spe_clock read_clock(void)
{
#ifdef __aarch64__
    uint64_t hertz, best_ticks = 0, best_ns = 0, least_spread = UINT64_MAX;
    __asm__ volatile("mrs %0, cntfrq_el0" : "=r"(hertz));
    for (int try = 0; try < 8; try++) {
        uint64_t ticks, before_ns = clock_now_ns();
        __asm__ volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(ticks) : : "memory");
        uint64_t spread_ns = clock_now_ns() - before_ns;
        if (spread_ns < least_spread) {
            least_spread = spread_ns;
            best_ticks = ticks;
            best_ns = before_ns + spread_ns / 2;
        }
    }
    return hertz ? spe_clock_through(hertz, best_ticks, best_ns) : (struct spe_clock){0};
#else
    return spe_clock_through(NS_PER_SECOND, 0, 0);
#endif
}

static uint64_t number_in(char *text)
{
    g_autofree char *owned = text;
    return owned ? g_ascii_strtoull(owned, NULL, 0) : 0;
}

static struct spe_cpu describe_cpu(struct pmu_host *host, uint32_t number)
{
    struct spe_cpu cpu = {
        number, number_in(pmu_host_read(host, "sys/devices/system/cpu/cpu%u/regs/identification/midr_el1", number)),
        SPE_NO_PMU, 0};
    VEC_EACH(pmu, &host->pmus) {
        if (pmu_is_spe(pmu) && (!pmu->cpus.count || number_list_has(&pmu->cpus, number))) {
            cpu.pmu_type = pmu->type;
            cpu.least_interval = number_in(pmu_read(pmu, "caps/min_interval"));
        }
    }
    return cpu;
}

void spe_capture_describe(const struct spe_capture *capture, struct feed *feed)
{
    struct spe_metadata metadata = {0};
    VEC_EACH(entry, &capture->rings)
        if (entry->ring)
            vec_push(&metadata.cpus, describe_cpu(pmu_this_host(), entry->cpu));
    if (!metadata.cpus.count)
        return;
    metadata.pmu_type = (uint32_t)metadata.cpus.items->pmu_type;
    struct spe_clock clock = read_clock();
    byte_buffer *out = feed_tool_records(feed);
    size_t start = record_begin(out, RECORD_TIME_CONV, 0);
    spe_clock_encode(&clock, out);
    record_end(out, start);
    start = record_begin(out, RECORD_AUXTRACE_INFO, 0);
    spe_metadata_encode(&metadata, out);
    record_end(out, start);
    vec_clear(&metadata.cpus);
}

/* What is left in a ring makes it fill, and the kernel then reports the gap. */
void spe_capture_drain(struct spe_capture *capture, struct feed *feed, pid_t tid, bool is_last)
{
    VEC_EACH(entry, &capture->rings) {
        struct aux_bytes bytes;
        if (!aux_ring_peek(&entry->aux, &bytes) || (feed_is_behind(feed) && !is_last))
            continue;
        byte_buffer *out = feed_tool_records(feed);
        size_t size = bytes.sizes[0] + bytes.sizes[1];
        size_t start = record_begin(out, RECORD_AUXTRACE, 0);
        buffer_put_u64(out, size + -size % 8);
        buffer_put_u64(out, bytes.offset);
        buffer_put_u64(out, clock_now_ns());
        const uint32_t owner[] = {(uint32_t)(entry - capture->rings.items), (uint32_t)tid, entry->cpu, 0};
        buffer_put(out, owner, sizeof owner);
        record_end(out, start);
        buffer_put(out, bytes.parts[0], bytes.sizes[0]);
        buffer_put(out, bytes.parts[1], bytes.sizes[1]);
        buffer_put_zeros(out, -size % 8);
        aux_ring_release(&entry->aux, &bytes);
    }
}

/* The record can be read a moment before the kernel has stopped the event, so two rounds restart it. A loss may have
 * taken such a record. */
void spe_capture_note(struct spe_capture *capture, const uint8_t *record)
{
    if (record_type(record) == PERF_RECORD_LOST ||
        (record_type(record) == PERF_RECORD_AUX && aux_record_flags(record) & PERF_AUX_FLAG_TRUNCATED))
        capture->restarts_due = capture->rings.count ? 2 : 0;
}

bool spe_capture_needs_restart(struct spe_capture *capture)
{
    return capture->restarts_due && capture->restarts_due--;
}
