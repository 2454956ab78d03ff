#include "formats/perf/encode.h"

size_t record_begin(byte_buffer *out, uint32_t type, uint16_t misc)
{
    struct perf_event_header header = {.type = type, .misc = misc};
    buffer_put(out, &header, sizeof header);
    return out->count - sizeof header;
}

void record_end(byte_buffer *out, size_t start)
{
    g_assert(out->count - start <= UINT16_MAX);
    uint16_t size = (uint16_t)(out->count - start);
    memcpy(out->items + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

void record_put_trailer(byte_buffer *out, uint64_t sample_type, pid_t pid, pid_t tid, uint64_t time_ns, uint32_t cpu)
{
    buffer_put_u32(out, (uint32_t)pid);
    buffer_put_u32(out, (uint32_t)tid);
    buffer_put_u64(out, time_ns);
    buffer_put_u64(out, cpu);
    if (sample_type & PERF_SAMPLE_IDENTIFIER)
        buffer_put_u64(out, 1);
}

static void put_stack(const struct perf_sample *sample, size_t room, byte_buffer *out)
{
    /* Spare room after the copy is how a reader tells that the stack ended there. */
    size_t wanted = sample->stack_size < sample->stack_capacity ? sample->stack_size + 8 : sample->stack_size;
    size_t capacity = MIN(wanted, room - 16) & ~(size_t)7;
    size_t size = MIN(sample->stack_size, capacity);
    buffer_put_u64(out, capacity);
    buffer_put(out, sample->stack, size);
    buffer_put_zeros(out, capacity - size);
    if (capacity)
        buffer_put_u64(out, size);
}

void perf_sample_encode(const struct perf_event_attr *attr, uint64_t id, const struct perf_sample *sample,
                        byte_buffer *out)
{
    const uint64_t type = attr->sample_type;
    size_t start = record_begin(out, PERF_RECORD_SAMPLE, sample->cpu_mode);
    if (type & PERF_SAMPLE_IDENTIFIER)
        buffer_put_u64(out, id);
    buffer_put_u64(out, sample->ip);
    buffer_put_u32(out, (uint32_t)sample->pid);
    buffer_put_u32(out, (uint32_t)sample->tid);
    buffer_put_u64(out, sample->time_ns);
    if (type & PERF_SAMPLE_ADDR)
        buffer_put_u64(out, sample->data_address);
    buffer_put_u64(out, sample->cpu);
    if (type & PERF_SAMPLE_PERIOD)
        buffer_put_u64(out, sample->period);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        buffer_put_u64(out, sample->chain_length);
        buffer_put(out, sample->chain, 8 * (size_t)sample->chain_length);
    }
    if (type & PERF_SAMPLE_RAW) { /* the kernel has padded it */
        buffer_put_u32(out, sample->raw_size);
        buffer_put(out, sample->raw, sample->raw_size);
    }
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        buffer_put_u64(out, sample->branch_count);
        buffer_put(out, sample->branches, sample->branch_count * sizeof(struct perf_branch_entry));
    }
    if (type & PERF_SAMPLE_REGS_USER) {
        buffer_put_u64(out, sample->register_abi);
        if (sample->registers)
            buffer_put(out, sample->registers, 8 * (size_t)__builtin_popcountll(attr->sample_regs_user));
    }
    if (type & PERF_SAMPLE_STACK_USER)
        put_stack(sample, MAX_RECORD_SIZE - (out->count - start) - (sample->has_access ? 16 : 0), out);
    if (type & PERF_SAMPLE_WEIGHT_TYPE)
        buffer_put_u64(out, sample->weight);
    if (type & PERF_SAMPLE_DATA_SRC)
        buffer_put_u64(out, sample->data_source);
    record_end(out, start);
}

void lost_record_encode(uint64_t sample_type, uint64_t time_ns, uint32_t cpu, uint64_t count, byte_buffer *out)
{
    size_t start = record_begin(out, PERF_RECORD_LOST, 0);
    buffer_put_u64(out, 1);
    buffer_put_u64(out, count);
    record_put_trailer(out, sample_type, -1, -1, time_ns, cpu);
    record_end(out, start);
}

void throttle_record_encode(uint64_t sample_type, uint64_t time_ns, byte_buffer *out)
{
    size_t start = record_begin(out, PERF_RECORD_THROTTLE, 0);
    buffer_put_u64(out, time_ns);
    buffer_put_u64(out, 1);
    buffer_put_u64(out, 1);
    record_put_trailer(out, sample_type, -1, -1, time_ns, 0);
    record_end(out, start);
}
