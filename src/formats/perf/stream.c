#include "formats/perf/stream.h"

#include "base/buffer.h"
#include "base/file.h"
#include "formats/perf/order.h"

#include <inttypes.h>
#include <zstd.h>

enum {
    UNPACK_STEP = 128 << 10,
    MAX_UNPACKED = 4 << 20, /* more than a frame of ours, so those are checked before they are used */
    FREE_UNPACKED = 256 << 20,
    MOST_EXPANSION = 1000,
    MOST_EXPANSION_OF_COPIES = 10000, /* 64 KB of a stack that stands still shrink to a few dozen bytes */
    RESIDENT_BYTES = 24 << 20,
    PREFETCHED_BYTES = 2048,
};

struct stream {
    struct perf_file *file;
    const struct record_consumer *consumer;
    struct order order;

    ZSTD_DStream *zstd;
    byte_buffer unpacked;
    bool seeks_frame;                      /* after damage, until a record starts a new zstd frame */
    uint64_t packed_bytes, unpacked_bytes; /* so far */

    size_t touched_bytes; /* of the mapping, since its pages were last given back */
    const uint8_t *lowest_touched;
};

uint64_t perf_file_offset_of(const struct perf_file *file, const uint8_t *record)
{
    uint64_t offset = (uintptr_t)record - (uintptr_t)file->base;
    return offset < file->size ? offset : record == file->copy ? file->copy_offset : file->position;
}

static void give_back_pages(struct stream *stream)
{
    const struct perf_file *file = stream->file;
    const uint8_t *high = file->base + file->position;
    if (file->is_mapped)
        file_give_back_pages(stream->lowest_touched, high);
    stream->touched_bytes = 0;
    stream->lowest_touched = high;
    if (stream->consumer->progress)
        stream->consumer->progress((double)file->position / (double)file->data_end, stream->consumer->context);
}

static inline void touch(struct stream *stream, const uint8_t *record, size_t size)
{
    if (record < stream->lowest_touched && record >= stream->file->base)
        stream->lowest_touched = record;
    stream->touched_bytes += size;
    if (G_UNLIKELY(stream->touched_bytes > RESIDENT_BYTES))
        give_back_pages(stream);
}

static void deliver(const uint8_t *record, void *context)
{
    struct stream *stream = context;
    touch(stream, record, record_size(record));
    stream->consumer->take(record, stream->consumer->context);
}

static void deliver_copy(const uint8_t *record, void *context)
{
    struct stream *stream = context;
    struct perf_file *file = stream->file;
    file->copy_offset = (uintptr_t)record - (uintptr_t)file->base;
    file->copy = file->copy_offset < file->size ? read_ahead_again(stream->consumer->ahead, file->copy_offset) : NULL;
    if (file->copy)
        stream->consumer->take(file->copy, stream->consumer->context);
    else
        deliver(record, stream);
    file->copy = NULL;
}

static bool is_simpleperf_type(uint32_t type)
{
    return type >= RECORD_FIRST_SIMPLEPERF_TYPE && type <= RECORD_LAST_SIMPLEPERF_TYPE;
}

/* A record's size with any payload that follows it, which may be more than is `available`; 0 if it is no record. */
static uint64_t full_size(const uint8_t *record, size_t available)
{
    uint32_t type = record_type(record);
    uint64_t size = record_size(record);
    if (is_simpleperf_type(type))
        size |= (uint64_t)record_misc(record) << 16;
    else if (!type || type > UINT16_MAX)
        return 0;
    if (size < RECORD_HEADER_SIZE)
        return 0;
    if (type == RECORD_AUXTRACE && size >= 16 && size <= available)
        size += MIN(load_u64(record + RECORD_HEADER_SIZE), UINT64_MAX / 2);
    /* Old simpleperf has the data inside the record. */
    if (type == RECORD_TRACING_DATA && size >= 12 && size <= MIN(available, 16))
        size += (load_u32(record + RECORD_HEADER_SIZE) + UINT64_C(7)) & ~UINT64_C(7);
    return size;
}

/* It is delivered from `lasting`, which has the same bytes. */
static inline void queue_record(struct stream *stream, const uint8_t *record, const uint8_t *lasting)
{
    const struct perf_events *events = &stream->file->events;
    if (G_UNLIKELY(!events->list.count)) {
        perf_file_note_damage(stream->file, stream->file->position, "a record comes before any event is described");
        return;
    }
    /* If only samples have times, the order of the file is all there is to go by. */
    const struct perf_event *event = perf_event_of(events, record);
    order_push(&stream->order, event && event->attr.sample_id_all ? record_time(event, record) : 0, lasting);
}

static void take_user_record(struct stream *stream, const uint8_t *record, size_t size)
{
    struct perf_file *file = stream->file;
    if (stream->consumer->take_tool_record)
        stream->consumer->take_tool_record(record, size, stream->consumer->context);
    switch (record_type(record)) {
    case RECORD_FINISHED_ROUND:
        order_end_round(&stream->order);
        break;
    case RECORD_BUILD_ID:
        if (file->events.list.count)
            stream->consumer->take(record, stream->consumer->context);
        break;
    case RECORD_TRACING_DATA:
        if (record == file->base + file->position && size > record_size(record))
            file->features[FEATURE_TRACING_DATA] =
                cursor_over(record + record_size(record), size - record_size(record));
        break;
    case RECORD_AUXTRACE:
        file->has_hardware_trace = true;
        touch(stream, record, size); /* the kernel has mapped more than its start */
        break;
    default:
        perf_file_read_description(file, record, size);
    }
}

/* Queues the whole records among the unpacked bytes. perf splits records between compressed ones, so the rest stays. */
static void take_unpacked(struct stream *stream)
{
    byte_buffer block = stream->unpacked;
    size_t used = 0;
    while (block.count - used >= RECORD_HEADER_SIZE) {
        const uint8_t *record = block.items + used;
        uint64_t size = full_size(record, block.count - used);
        if (!size || size > MAX_UNPACKED * 64) {
            perf_file_note_damage(stream->file, stream->file->position,
                                  "compressed data holds something that is not a record");
            stream->seeks_frame = true;
            used = block.count;
        } else if (size > block.count - used) {
            break;
        } else {
            if (record_type(record) < RECORD_FIRST_USER_TYPE)
                queue_record(stream, record, record);
            else
                take_user_record(stream, record, size);
            used += size;
        }
    }
    if (!used)
        return;
    stream->unpacked = (byte_buffer){0};
    buffer_put(&stream->unpacked, block.items + used, block.count - used);
    order_hold(&stream->order, block.items, block.capacity);
}

/* By what has been read and not by the file's size, so that a refusal is quick. */
static bool expands_too_much(struct stream *stream)
{
    struct perf_file *file = stream->file;
    if (stream->unpacked_bytes <= FREE_UNPACKED + stream->packed_bytes * MOST_EXPANSION)
        return false;
    unsigned most = file->events.longest_copy ? MOST_EXPANSION_OF_COPIES : MOST_EXPANSION;
    if (stream->unpacked_bytes > FREE_UNPACKED + stream->packed_bytes * most)
        file->passed_expansion = most;
    return file->passed_expansion;
}

static void unpack(struct stream *stream, const uint8_t *record)
{
    struct cursor packed = record_body(record);
    if (record_type(record) == RECORD_COMPRESSED2)
        packed = cursor_split(&packed, cursor_u64(&packed));
    if (!stream->zstd)
        stream->zstd = ZSTD_createDStream();
    if (stream->seeks_frame) {
        if (packed.remaining < 4 || load_u32(packed.next) != ZSTD_MAGICNUMBER)
            return;
        ZSTD_DCtx_reset(stream->zstd, ZSTD_reset_session_only);
        stream->seeks_frame = false;
    }

    ZSTD_inBuffer in = {packed.next, packed.remaining, 0};
    for (bool is_full = false; (in.pos < in.size || is_full) && !stream->seeks_frame;) {
        vec_reserve(&stream->unpacked, stream->unpacked.count + UNPACK_STEP);
        ZSTD_outBuffer out = {stream->unpacked.items, stream->unpacked.capacity, stream->unpacked.count};
        size_t taken = in.pos;
        size_t result = ZSTD_decompressStream(stream->zstd, &out, &in);
        stream->packed_bytes += in.pos - taken;
        stream->unpacked_bytes += out.pos - stream->unpacked.count;
        if (expands_too_much(stream))
            return;
        if (ZSTD_isError(result)) {
            perf_file_note_damage(stream->file, stream->file->position, "compressed samples are damaged (%s)",
                                  ZSTD_getErrorName(result));
            stream->unpacked.count = 0;
            stream->seeks_frame = true;
            return;
        }
        stream->unpacked.count = out.pos;
        stream->file->is_inside_frame = result != 0;
        is_full = out.pos == out.size && result != 0;
        if (result == 0 || out.pos >= MAX_UNPACKED)
            take_unpacked(stream);
    }
}

/* `perf record -o - 2>&1` leaves its closing message after the last record. */
static bool is_trailing_text(const struct perf_file *file)
{
    const char *rest = (const char *)file->base + file->position;
    size_t size = file->data_end - file->position;
    return file->is_pipe && size < 4096 && g_utf8_validate_len(rest, size, NULL);
}

static bool is_plausible_run(const struct perf_file *file, uint64_t offset)
{
    enum {
        RECORDS_TO_BELIEVE = 8
    };
    for (int i = 0; i < RECORDS_TO_BELIEVE && offset != file->data_end; i++) {
        if (file->data_end - offset < RECORD_HEADER_SIZE)
            return false;
        const uint8_t *record = file->base + offset;
        uint64_t size = full_size(record, file->data_end - offset);
        if (!size || size > file->data_end - offset || record_type(record) > RECORD_LAST_USER_TYPE)
            return false;
        offset += size;
    }
    return true;
}

/* Moves on to where records seem to start again. */
static void skip_damage(struct stream *stream, uint64_t size)
{
    struct perf_file *file = stream->file;
    uint64_t start = file->position;
    if (is_trailing_text(file)) {
        file->position = file->data_end;
        return;
    }
    while (++file->position < file->data_end && !is_plausible_run(file, file->position))
        touch(stream, file->base + file->position, 1);
    if (file->position < file->data_end || !size)
        perf_file_note_damage(file, start, "%" PRIu64 " bytes are not records", file->position - start);
    else if (!file->damage->len)
        perf_file_note_damage(file, start, "the file ends inside a record");
    if (file->position < file->data_end) {
        stream->unpacked.count = 0;
        stream->seeks_frame = true;
    }
}

/* The full size of the record at the file's position, once any damage has been skipped; 0 at the end. */
static inline uint64_t find_record(struct stream *stream)
{
    struct perf_file *file = stream->file;
    while (file->position < file->data_end) {
        size_t available = file->data_end - file->position;
        uint64_t size = available < RECORD_HEADER_SIZE ? UINT64_MAX : full_size(file->base + file->position, available);
        if (G_LIKELY(size && size <= available))
            return size;
        skip_damage(stream, size);
    }
    return 0;
}

void perf_stream_survey(const struct perf_file *file, void (*take)(const uint8_t *record, size_t size, void *context),
                        void *context)
{
    struct perf_file copy = *file;
    g_autoptr(GPtrArray) damage = copy.damage = g_ptr_array_new_with_free_func(g_free);
    struct stream stream = {.file = &copy, .consumer = &(struct record_consumer){0}, .lowest_touched = file->base};
    copy.position = file->data_start;
    for (uint64_t size; (size = find_record(&stream)); copy.position += size) {
        const uint8_t *record = file->base + copy.position;
        if (record_type(record) >= RECORD_FIRST_USER_TYPE)
            take(record, size, context);
        touch(&stream, record, size);
    }
    give_back_pages(&stream);
}

/* Goes on for as long as the records can be read ahead. */
static void walk_copies(struct stream *stream)
{
    struct perf_file *file = stream->file;
    size_t size;
    for (const uint8_t *record; (record = read_ahead_next(stream->consumer->ahead, file->position, &size));) {
        const uint8_t *mapped = file->base + file->position;
        if (record_type(record) < RECORD_FIRST_USER_TYPE)
            queue_record(stream, record, mapped);
        else
            take_user_record(stream, record, size);
        file->position += size;
        touch(stream, mapped, size);
    }
}

static void walk(struct stream *stream)
{
    struct perf_file *file = stream->file;
    file->position = file->data_start;
    for (uint64_t size; (size = find_record(stream));) {
        const uint8_t *record = file->base + file->position;
        __builtin_prefetch(file->base + MIN(file->position + size + PREFETCHED_BYTES, file->data_end));
        uint32_t type = record_type(record);
        if (type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2) {
            unpack(stream, record);
            if (file->passed_expansion)
                return;
        } else {
            if (G_UNLIKELY(stream->unpacked.count))
                take_unpacked(stream);
            if (G_LIKELY(type < RECORD_FIRST_USER_TYPE))
                queue_record(stream, record, record);
            else
                take_user_record(stream, record, size);
        }
        file->position += size;
        touch(stream, record, record_size(record));
        if (G_UNLIKELY(stream->consumer->ahead) && !stream->zstd)
            walk_copies(stream);
    }
}

void perf_stream_read(struct perf_file *file, const struct record_consumer *consumer)
{
    struct stream stream = {.file = file, .consumer = consumer, .lowest_touched = file->base};
    stream.order = (struct order){.deliver = consumer->ahead ? deliver_copy : deliver, .context = &stream};
    walk(&stream);
    take_unpacked(&stream);
    if (stream.unpacked.count && !file->damage->len)
        perf_file_note_damage(file, file->position, "the compressed samples end inside a record");
    order_finish(&stream.order);
    give_back_pages(&stream);
    vec_clear(&stream.unpacked);
    ZSTD_freeDStream(stream.zstd);
}
