#include "formats/perf/sparse_reader.h"

#include "formats/perf/sample.h"

#include <sys/uio.h>
#include <unistd.h>

enum {
    HEAD_BYTES = 512, /* usually hold all that comes before a copy */
    TAIL_BYTES = 64,  /* and after it */
    LONGEST_STEP = 32 << 10,
    LAST_START = 4096, /* of a record in the window, unless much has been read after it */
    WINDOW_BYTES = LONGEST_STEP + UINT16_MAX + 1 + LONGEST_STEP,
    PROBED_BYTES = 1 << 20,
};

static uint8_t *window_at(const struct sparse_reader *reader, uint64_t offset)
{
    return reader->window + (offset - reader->window_start);
}

static bool read_part(const struct sparse_reader *reader, uint64_t start, uint64_t end)
{
    return end <= start ||
           pread(reader->fd, window_at(reader, start), end - start, (off_t)start) == (ssize_t)(end - start);
}

/* Steps grow along a run of short records. */
static bool read_up_to(struct sparse_reader *reader, uint64_t end)
{
    uint64_t start = reader->read_end;
    if (end <= start)
        return true;
    reader->read_end = MIN(end + reader->step, reader->file->data_end);
    reader->step = MIN(reader->step * 2, LONGEST_STEP);
    return end <= reader->read_end && read_part(reader, start, reader->read_end);
}

/* Keeps to the window's start, which is in the CPU's cache. */
static void move_window(struct sparse_reader *reader, uint64_t offset)
{
    if (!reader->window)
        reader->window = g_malloc0(WINDOW_BYTES);
    if (offset != reader->next) {
        reader->window_start = reader->read_end = offset;
        reader->step = HEAD_BYTES;
    } else if (offset - reader->window_start > MAX(LAST_START, reader->step)) {
        memmove(reader->window, window_at(reader, offset), reader->read_end - offset);
        reader->window_start = offset;
    }
    reader->next = 0;
}

/* A disk or a server is far quicker when nothing is skipped. */
static bool is_cached(struct sparse_reader *reader, uint64_t offset)
{
    if (offset >= reader->probed_end) {
        reader->probed_end = MIN(offset + PROBED_BYTES, reader->file->data_end);
        reader->is_cached =
            preadv2(reader->fd, &(struct iovec){&(char){0}, 1}, 1, (off_t)reader->probed_end - 1, RWF_NOWAIT) == 1;
    }
    return reader->is_cached;
}

/* Keeps `kept` bytes of the copy. Those of `gap` are not in the window. */
static void append_cut(const struct sparse_reader *reader, const uint8_t *record, const struct perf_sample *sample,
                       uint64_t kept, struct gap gap, struct sparse_records *records)
{
    byte_buffer *out = &records->bytes;
    size_t start = out->count;
    const uint8_t *tail = sample->stack + sample->stack_capacity;
    buffer_put(out, record, (size_t)(sample->stack - record) - sizeof kept);
    buffer_put_u64(out, kept);
    size_t known = 0;
    if (gap.size) {
        known = (size_t)(window_at(reader, gap.offset) - sample->stack);
        buffer_put(out, sample->stack, known);
        gap.place = (uint32_t)out->count;
        vec_push(&records->gaps, gap);
        buffer_extend(out, gap.size);
    }
    buffer_put(out, sample->stack + known + gap.size, kept - known - gap.size);
    buffer_put(out, tail, (size_t)(record + record_size(record) - tail));
    uint16_t size = (uint16_t)(out->count - start);
    memcpy(out->items + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

/* Both ends of a sample tell how much of its middle is needed. Fields are parsed in order, so a stale byte can have
 * misled that only if the copy does not seem to cover the middle. */
static bool append_long_sample(struct sparse_reader *reader, uint64_t start, uint64_t end, struct sparse_records *out)
{
    const uint8_t *record = window_at(reader, start);
    if (!read_up_to(reader, start + HEAD_BYTES / 2))
        return false;
    uint64_t middle = reader->read_end;
    uint64_t tail = middle;
    if (middle < end - TAIL_BYTES && is_cached(reader, start)) {
        tail = reader->read_end = end - TAIL_BYTES;
        reader->step = HEAD_BYTES;
    }
    if (!read_up_to(reader, end))
        return false;
    const struct perf_event *event = perf_event_of(&reader->file->events, record);
    struct perf_sample sample;
    bool has_copy = event && perf_sample_parse(&event->attr, record, &sample) && sample.stack_capacity;
    uint64_t copy = has_copy ? start + (uint64_t)(sample.stack - record) : 0;
    if (!has_copy || (middle < tail && (copy > middle || copy + sample.stack_capacity < tail))) {
        bool is_read = read_part(reader, middle, tail);
        buffer_put(&out->bytes, record, is_read ? end - start : 0);
        return is_read;
    }
    /* A copy that ends short of its room has reached the top of the stack, so some room must stay. */
    uint64_t live = reader->skips_stacks && sample.ip ? 0 : sample.stack_size;
    struct gap gap = {middle, .size = (uint32_t)(CLAMP(copy + live, middle, tail) - middle)};
    append_cut(reader, record, &sample, MIN(live / 8 * 8 + 8, sample.stack_capacity), gap, out);
    return true;
}

size_t sparse_reader_append(struct sparse_reader *reader, uint64_t offset, struct sparse_records *out)
{
    move_window(reader, offset);
    if (!read_up_to(reader, offset + RECORD_HEADER_SIZE))
        return 0;
    const uint8_t *record = window_at(reader, offset);
    uint32_t type = record_type(record);
    size_t size = record_size(record);
    if (!type || (type >= RECORD_FIRST_USER_TYPE && type != RECORD_FINISHED_ROUND) || size < RECORD_HEADER_SIZE)
        return 0;
    bool is_long = type == PERF_RECORD_SAMPLE && size >= LEAST_SPARSE_BYTES;
    if (!(is_long ? append_long_sample(reader, offset, offset + size, out) : read_up_to(reader, offset + size)))
        return 0;
    if (!is_long)
        buffer_put(&out->bytes, record, size);
    reader->next = offset + size;
    return size;
}

/* What the kernel did not fill of a copy holds records from the ring's earlier laps, so the latest is the best. */
uint64_t sparse_reader_guess(struct sparse_reader *reader, uint64_t offset)
{
    const struct perf_events *events = &reader->file->events;
    uint64_t end = offset + MIN(events->longest_copy, UINT16_MAX) + LEAST_SPARSE_BYTES;
    reader->next = 0;
    move_window(reader, offset);
    if (!read_up_to(reader, end + HEAD_BYTES))
        return 0;
    uint64_t best = 0;
    uint64_t latest_ns = 0;
    for (uint64_t at = offset; at < end; at += 8) {
        const uint8_t *record = window_at(reader, at);
        if (record_type(record) != PERF_RECORD_SAMPLE ||
            record_size(record) - events->longest_copy >= LEAST_SPARSE_BYTES)
            continue;
        const struct perf_event *event = perf_event_of(events, record);
        if (event && (!best || record_time(event, record) > latest_ns)) {
            best = at;
            latest_ns = record_time(event, record);
        }
    }
    return best;
}

void sparse_reader_clear(struct sparse_reader *reader)
{
    g_clear_pointer(&reader->window, g_free);
}

void sparse_records_fill_gaps(struct sparse_records *records, int fd)
{
    VEC_EACH(gap, &records->gaps)
        if (pread(fd, records->bytes.items + gap->place, gap->size, (off_t)gap->offset) != gap->size)
            memset(records->bytes.items + gap->place, 0, gap->size);
    records->gaps.count = 0;
}

void sparse_records_clear(struct sparse_records *records)
{
    vec_clear(&records->bytes);
    vec_clear(&records->gaps);
}
