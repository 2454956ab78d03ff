#include "formats/perf/sample.h"

enum {
    FORMAT_LOST = 1U << 4,
    BRANCH_COUNTERS = 1U << 19,
};

static void parse_counts(uint64_t format, struct cursor *body, struct perf_sample *sample)
{
    uint32_t times =
        8 * (uint32_t)__builtin_popcountll(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    uint64_t length = 1;
    if (format & PERF_FORMAT_GROUP) {
        length = cursor_u64(body);
        cursor_take(body, times);
        times = 0;
    }
    sample->count_stride = 8 + times + 8 * (uint32_t)__builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST));
    sample->count_id_at = 8 + times;
    sample->counts = cursor_take_array(body, length, sample->count_stride);
    sample->count_length = format & PERF_FORMAT_ID ? (uint32_t)length : 0;
}

static void parse_branches(uint64_t branch_type, struct cursor *body, struct perf_sample *sample)
{
    uint64_t count = cursor_u64(body);
    if (branch_type & PERF_SAMPLE_BRANCH_HW_INDEX)
        cursor_u64(body);
    sample->branches = cursor_take_array(body, count, sizeof(struct perf_branch_entry));
    sample->branch_count = (uint32_t)count;
    if (branch_type & BRANCH_COUNTERS)
        cursor_take_array(body, count, 8);
}

/* On a copy of the cursor: other tools' records may end early, and they are of use without these. */
static void parse_access(const struct perf_event_attr *attr, struct cursor rest, struct perf_sample *sample)
{
    const uint64_t type = attr->sample_type;
    sample->has_access = true;
    if (!(type & PERF_SAMPLE_ADDR))
        sample->data_address = 0;
    sample->weight = type & PERF_SAMPLE_WEIGHT_TYPE ? cursor_u64(&rest) : 0;
    sample->data_source = type & PERF_SAMPLE_DATA_SRC ? cursor_u64(&rest) : 0;
    if (type & PERF_SAMPLE_TRANSACTION)
        cursor_u64(&rest);
    if (type & PERF_SAMPLE_REGS_INTR && cursor_u64(&rest) != PERF_SAMPLE_REGS_ABI_NONE)
        cursor_take_array(&rest, (uint64_t)__builtin_popcountll(attr->sample_regs_intr), 8);
    sample->physical_address = type & PERF_SAMPLE_PHYS_ADDR ? cursor_u64(&rest) : 0;
}

static void parse_arrays(const struct perf_event_attr *attr, struct cursor *body, struct perf_sample *sample)
{
    const uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_READ)
        parse_counts(attr->read_format, body, sample);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        uint64_t length = cursor_u64(body);
        sample->chain = cursor_take_array(body, length, 8);
        sample->chain_length = (uint32_t)length;
    }
    if (type & PERF_SAMPLE_RAW) {
        sample->raw_size = cursor_u32(body);
        sample->raw = cursor_take(body, sample->raw_size);
    }
    if (type & PERF_SAMPLE_BRANCH_STACK)
        parse_branches(attr->branch_sample_type, body, sample);
    if (type & PERF_SAMPLE_REGS_USER) {
        sample->register_abi = (uint32_t)cursor_u64(body);
        if (sample->register_abi != PERF_SAMPLE_REGS_ABI_NONE)
            sample->registers = cursor_take_array(body, (uint64_t)__builtin_popcountll(attr->sample_regs_user), 8);
    }
    if (type & PERF_SAMPLE_STACK_USER) {
        uint64_t capacity = cursor_u64(body);
        sample->stack = cursor_take(body, capacity);
        uint64_t size = capacity ? cursor_u64(body) : 0;
        sample->stack_capacity = (uint32_t)capacity;
        sample->stack_size = (uint32_t)MIN(size, capacity);
    }
    if (type & ACCESS_SAMPLE_TYPE)
        parse_access(attr, *body, sample);
}

bool perf_sample_parse(const struct perf_event_attr *attr, const uint8_t *record, struct perf_sample *sample)
{
    const uint64_t type = attr->sample_type;
    struct cursor body = record_body(record);
    /* In two halves: GCC clears the whole with `rep stos`, which takes longer than the rest of this function. */
    const size_t half = offsetof(struct perf_sample, data_address) / 2;
    memset(sample, 0, half);
    memset((char *)sample + half, 0, half);
    sample->pid = sample->tid = -1;
    sample->cpu = UINT32_MAX;
    sample->cpu_mode = record_misc(record) & PERF_RECORD_MISC_CPUMODE_MASK;
    if (type & PERF_SAMPLE_IDENTIFIER)
        cursor_u64(&body);
    if (type & PERF_SAMPLE_IP)
        sample->ip = cursor_u64(&body);
    if (type & PERF_SAMPLE_TID) {
        sample->pid = (int32_t)cursor_u32(&body);
        sample->tid = (int32_t)cursor_u32(&body);
    }
    if (type & PERF_SAMPLE_TIME)
        sample->time_ns = cursor_u64(&body);
    if (type & PERF_SAMPLE_ADDR)
        sample->data_address = cursor_u64(&body);
    if (type & PERF_SAMPLE_ID)
        cursor_u64(&body);
    if (type & PERF_SAMPLE_STREAM_ID)
        cursor_u64(&body);
    if (type & PERF_SAMPLE_CPU)
        sample->cpu = (uint32_t)cursor_u64(&body);
    sample->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(&body) : attr->freq ? 1 : attr->sample_period;
    if (type & (PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK |
                PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | ACCESS_SAMPLE_TYPE))
        parse_arrays(attr, &body, sample);
    return !body.overrun;
}

size_t perf_sample_kernel_chain_length(const struct perf_sample *sample)
{
    size_t length = 0;
    while (length < sample->chain_length && perf_sample_chain_entry(sample, length) != PERF_CONTEXT_USER)
        length++;
    return length;
}

void perf_sample_unwind(const struct perf_event_attr *attr, const struct perf_sample *sample, enum unwind_arch arch,
                        const struct code_finder *finder, struct unwound_stack *stack)
{
    if (!sample->registers) {
        stack->depth = 0;
        stack->end = sample->cpu_mode == PERF_RECORD_MISC_USER ? STACK_CUT_UNREADABLE : STACK_COMPLETE;
        return;
    }
    size_t user_start = MIN(perf_sample_kernel_chain_length(sample) + 1, sample->chain_length);
    struct unwind_sample input = {
        .arch = sample->register_abi == PERF_SAMPLE_REGS_ABI_64 ? arch : UNWIND_OTHER,
        .register_mask = attr->sample_regs_user,
        .registers = sample->registers,
        .stack = sample->stack,
        .stack_size = sample->stack_size,
        .stack_is_whole = sample->stack_size < sample->stack_capacity,
        .fp_chain = sample->chain ? sample->chain + 8 * user_start : NULL,
        .fp_chain_length = sample->chain_length - user_start,
    };
    unwind_stack(&input, finder, stack);

    /* While execve loads a program, the registers are still the old one's, and the new one has no frames yet. */
    if (sample->cpu_mode == PERF_RECORD_MISC_KERNEL && !sample->stack_size && stack->depth == 1 &&
        !finder->find(finder->context, stack->addresses[0], &(struct code_region){0})) {
        stack->depth = 0;
        stack->end = STACK_COMPLETE;
    }
}
