/* Each CPU's pages of a kernel's trace buffer, as trace.dat and hitrace's raw files hold them, merged by time. */
#pragma once

#include "base/id_map.h"
#include "formats/archive/unpack.h"
#include "formats/ftrace/reading.h"
#include "formats/ftrace/records.h"

/* Pages end to end. The last may be cut short. */
struct page_extent {
    struct cursor bytes;
    uint32_t unpacked_size; /* if they are packed */
};

struct cpu_pages {
    uint32_t cpu;
    uint32_t instance; /* tracefs may have several buffers for a CPU */
    uint32_t page_size;
    enum packing packing;
    bool is_cut; /* so the CPU's events end before the trace does */
    VEC(struct page_extent) extents;
};

struct page_set {
    struct trace_reading *reading;
    struct ftrace_formats *formats;
    bool is_hongmeng;
    unsigned long_size; /* the kernel's */
    bool has_instances;
    uint32_t tick_multiplier, tick_shift; /* to nanoseconds; 0 if times are that already */
    int64_t offset_ns;
    struct id_map idle_tids; /* of HongMeng */
    uint64_t lost_events;    /* in all, if the file says so beside the pages */
    VEC(struct cpu_pages) cpus;
};

enum {
    SMALLEST_PAGE = 32,
    HONGMENG_CPU_OFFSET = 16,
};

void page_set_feed(struct page_set *set);
void page_set_clear(struct page_set *set); /* with its formats */
