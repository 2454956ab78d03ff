/* One PERF_RECORD_SAMPLE, taken apart in place. */
#pragma once

#include "formats/perf/format.h"
#include "unwind/unwind.h"

/* The arrays point into the record and may be unaligned. Absent fields are zero. */
struct perf_sample {
    uint16_t cpu_mode;
    bool has_access;
    int32_t pid, tid; /* -1 if absent */
    uint32_t cpu;     /* UINT32_MAX if absent */
    uint64_t ip, time_ns, period;

    const uint8_t *counts; /* of a sampling leader's group: the value, then at `count_id_at` the id */
    uint32_t count_length, count_stride, count_id_at;
    const uint8_t *chain;
    uint32_t chain_length;
    uint32_t raw_size;
    const uint8_t *raw;
    const uint8_t *branches; /* of struct perf_branch_entry */
    uint32_t branch_count;
    uint32_t register_abi;
    const uint8_t *registers;
    const uint8_t *stack;
    uint32_t stack_capacity; /* what the record has room for */
    uint32_t stack_size;     /* what the kernel could copy */

    /* Set only with `has_access`. */
    uint64_t data_address, weight, data_source, physical_address;
};

#define ACCESS_SAMPLE_TYPE (PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR)

/* False if the record is too short for its fields. */
bool perf_sample_parse(const struct perf_event_attr *attr, const uint8_t *record, struct perf_sample *sample);

static inline uint64_t perf_sample_chain_entry(const struct perf_sample *sample, size_t index)
{
    return load_u64(sample->chain + 8 * index);
}

/* How many entries of the chain come before its user part. */
size_t perf_sample_kernel_chain_length(const struct perf_sample *sample);

static inline bool attr_copies_stack(const struct perf_event_attr *attr)
{
    return (attr->sample_type & PERF_SAMPLE_REGS_USER) && (attr->sample_type & PERF_SAMPLE_STACK_USER);
}

/* Clocks and counters sample by interrupt. The kernel's other events fire at their instruction, as does a
 * counter with a precise level of 2. Arm's driver accepts any level and ignores it. */
static inline bool attr_has_skid(const struct perf_event_attr *attr, enum unwind_arch arch)
{
    if (attr->type == PERF_TYPE_SOFTWARE)
        return attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;
    return attr->type != PERF_TYPE_TRACEPOINT && (attr->precise_ip < 2 || arch == UNWIND_AARCH64);
}

/* For an event that copies the stack. A kernel thread, or a program that is being loaded, gives a complete stack with
 * no frames. */
void perf_sample_unwind(const struct perf_event_attr *attr, const struct perf_sample *sample, enum unwind_arch arch,
                        const struct code_finder *finder, struct unwound_stack *stack);
