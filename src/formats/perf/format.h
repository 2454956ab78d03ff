/* The numbers of the perf.data format that the kernel's header does not have. docs/files.md describes our additions. */
#pragma once

#include "base/cursor.h"
#include "base/stack_end.h"

#include <linux/perf_event.h>

#define PERF_MAGIC "PERFILE2"

struct perf_section {
    uint64_t offset;
    uint64_t size;
};

enum {
    FEATURE_BITS = 256,
    PIPE_HEADER_SIZE = 16,
    RECORD_HEADER_SIZE = 8,
    MAX_RECORD_SIZE = 0xfff8,
};

struct perf_header {
    char magic[8];
    uint64_t size;
    uint64_t attr_size;
    struct perf_section attrs;
    struct perf_section data;
    struct perf_section event_types;
    uint64_t features[FEATURE_BITS / 64];
};

/* While hotlens moves the table of features, the header lists none. This stands in for a writer that is killed then,
 * and ends where the samples start. */
#define SPARE_TABLE_MAGIC "HLSPARE1"
struct perf_spare_table {
    uint64_t offset; /* of a copy of the first table */
    uint64_t features[FEATURE_BITS / 64];
    char magic[8];
};

enum record_type {
    RECORD_CALLCHAIN_DEFERRED = 22,
    /* Written by the tool, not by the kernel. These have no trailer of ids. */
    RECORD_FIRST_USER_TYPE = 64,
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE = 65,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_THREAD_MAP = 73,
    RECORD_EVENT_UPDATE = 78,
    RECORD_TIME_CONV = 79,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    RECORD_LAST_USER_TYPE = 127,
    /* simpleperf's, in which `misc` is the upper half of the size. */
    RECORD_FIRST_SIMPLEPERF_TYPE = 32768,
    RECORD_SIMPLEPERF_EVENT_ID = 32774,
    RECORD_LAST_SIMPLEPERF_TYPE = 32832,
};

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OS_RELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_CPU_MODEL = 8,
    FEATURE_CPUID = 9,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_DESC = 12,
    FEATURE_PMU_MAPPINGS = 16,
    FEATURE_AUXTRACE = 18,
    FEATURE_COMPRESSED = 27,
    FEATURE_CLOCK_DATA = 29,
    /* Far above perf's, and clear of simpleperf's (from 128) and hiperf's (from 192). */
    FEATURE_HOTLENS_FACTS = 240,
    FEATURE_HOTLENS_NAMES = 241,
};

#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* The last entry of a chain that hotlens could not finish, plus the reason. No CPU takes it for an address, and perf
 * shows it as an unknown caller, whereas it drops a chain with an unknown context marker. */
#define CUT_MARKER UINT64_C(0xc07c07c07c07c000)

static inline bool is_cut_marker(uint64_t entry)
{
    return entry - CUT_MARKER < STACK_END_COUNT;
}

static inline bool is_context_marker(uint64_t entry)
{
    return entry >= (uint64_t)PERF_CONTEXT_MAX;
}

static inline uint32_t record_type(const uint8_t *record)
{
    return load_u32(record);
}

static inline uint16_t record_misc(const uint8_t *record)
{
    return load_u16(record + 4);
}

static inline uint16_t record_size(const uint8_t *record)
{
    return load_u16(record + 6);
}

/* Of a PERF_RECORD_AUX. */
static inline uint64_t aux_record_flags(const uint8_t *record)
{
    return record_size(record) >= 32 ? load_u64(record + 24) : 0;
}

/* For a record that is known to be whole and at least as long as its header. */
static inline struct cursor record_body(const uint8_t *record)
{
    return cursor_over(record + RECORD_HEADER_SIZE, record_size(record) - RECORD_HEADER_SIZE);
}
