#include "formats/zones/writer.h"

#include "base/clock.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    VARINT_BYTES = 10,
    TEXT_LIMIT = 8192,
    RECORD_ROOM = 5 * TEXT_LIMIT,
    PART_TARGET = 128 * 1024, /* one block of zstd's, and small enough to stay in the cache */
    PART_ROOM = PART_TARGET + (ZONE_PEN_EVENTS + 1) * VARINT_BYTES,
    BLOCK_ROOM = sizeof(struct zone_block_header) + ZONE_COLUMNS * (sizeof(struct zone_part_header) + PART_ROOM),
};
_Static_assert((int)PART_ROOM <= ZONE_PART_LIMIT && PART_TARGET + RECORD_ROOM <= PART_ROOM, "parts must fit");

struct part {
    size_t size;
    uint8_t bytes[PART_ROOM];
};

/* A flight recorder's blocks, each after one of these. Positions count on past the ring's size. */
struct kept_block {
    uint32_t size;
    uint32_t events;
};

struct zone_writer {
    struct zone_writer_settings settings;
    off_t offset;
    bool has_ending; /* past `offset` */
    int error;
    uint32_t name_count, stream_count;
    uint32_t current_stream;
    size_t switches; /* the operations of this block that are no events */
    struct part records;
    struct part columns[ZONE_COLUMNS];
    uint8_t block[BLOCK_ROOM];
    uint64_t oldest, newest;
    uint64_t overwritten;
    uint8_t ring[];
};

static void write_bytes(struct zone_writer *writer, const void *bytes, size_t size)
{
    if (writer->has_ending && ftruncate(writer->settings.fd, writer->offset) != 0 && !writer->error)
        writer->error = errno;
    writer->has_ending = false;
    for (size_t done = 0; done < size && !writer->error;) {
        ssize_t count = pwrite(writer->settings.fd, (const uint8_t *)bytes + done, size - done, writer->offset);
        if (count > 0) {
            done += (size_t)count;
            writer->offset += count;
        } else if (count == 0 || errno != EINTR) {
            writer->error = count ? errno : ENOSPC;
        }
    }
}

/* Moves the parts into `block`, and returns its size. */
static size_t make_block(struct zone_writer *writer, enum zone_block_type type, struct part *parts, size_t count)
{
    const struct zone_writer_settings *settings = &writer->settings;
    size_t size = sizeof(struct zone_block_header);
    for (struct part *part = parts; part < parts + count; part++) {
        uint8_t *stored = writer->block + size + sizeof(struct zone_part_header);
        size_t packed = settings->pack ? settings->pack(settings->context, stored, part->bytes, part->size) : 0;
        if (!packed)
            memcpy(stored, part->bytes, part->size);
        struct zone_part_header header = {(uint32_t)part->size, (uint32_t)(packed ? packed : part->size)};
        memcpy(writer->block + size, &header, sizeof header);
        size += sizeof header + header.stored_size;
        part->size = 0;
    }
    struct zone_block_header header = {type, (uint32_t)(size - sizeof header)};
    memcpy(writer->block, &header, sizeof header);
    return size;
}

/* How many of `size` bytes at `position` come before the ring's end. */
static size_t before_wrap(const struct zone_writer *writer, uint64_t position, size_t size)
{
    size_t left = writer->settings.last_bytes - position % writer->settings.last_bytes;
    return size < left ? size : left;
}

static void ring_add(struct zone_writer *writer, const void *bytes, size_t size)
{
    size_t first = before_wrap(writer, writer->newest, size);
    memcpy(writer->ring + writer->newest % writer->settings.last_bytes, bytes, first);
    memcpy(writer->ring, (const uint8_t *)bytes + first, size - first);
    writer->newest += size;
}

static struct kept_block ring_block_at(const struct zone_writer *writer, uint64_t position)
{
    struct kept_block kept;
    size_t first = before_wrap(writer, position, sizeof kept);
    memcpy(&kept, writer->ring + position % writer->settings.last_bytes, first);
    memcpy((uint8_t *)&kept + first, writer->ring, sizeof kept - first);
    return kept;
}

static void ring_keep(struct zone_writer *writer, struct kept_block kept)
{
    while (writer->newest - writer->oldest + sizeof kept + kept.size > writer->settings.last_bytes) {
        struct kept_block oldest = ring_block_at(writer, writer->oldest);
        writer->oldest += sizeof oldest + oldest.size;
        writer->overwritten += oldest.events;
    }
    ring_add(writer, &kept, sizeof kept);
    ring_add(writer, writer->block, kept.size);
}

static void ring_write(struct zone_writer *writer)
{
    for (uint64_t position = writer->oldest; position < writer->newest;) {
        size_t size = ring_block_at(writer, position).size;
        position += sizeof(struct kept_block);
        size_t first = before_wrap(writer, position, size);
        write_bytes(writer, writer->ring + position % writer->settings.last_bytes, first);
        write_bytes(writer, writer->ring, size - first);
        position += size;
    }
}

static void flush_records(struct zone_writer *writer)
{
    if (writer->records.size)
        write_bytes(writer, writer->block, make_block(writer, ZONE_BLOCK_RECORDS, &writer->records, 1));
}

int zone_writer_flush(struct zone_writer *writer)
{
    flush_records(writer); /* first, so that a file that is cut short names all that it holds */
    size_t events = writer->columns[ZONE_COLUMN_STEP_FIRST].size - writer->switches;
    if (!events)
        return writer->error;
    size_t size = make_block(writer, ZONE_BLOCK_EVENTS, writer->columns, ZONE_COLUMNS);
    writer->current_stream = 0;
    writer->switches = 0;
    if (writer->settings.last_bytes)
        ring_keep(writer, (struct kept_block){(uint32_t)size, (uint32_t)events});
    else
        write_bytes(writer, writer->block, size);
    return writer->error;
}

static void put_number(struct part *part, uint64_t value)
{
    part->size = (size_t)(zone_put_varint(part->bytes + part->size, value) - part->bytes);
}

static void put_text(struct part *part, const char *text)
{
    size_t length = text ? strnlen(text, TEXT_LIMIT) : 0;
    if (length)
        memcpy(part->bytes + part->size, text, length);
    part->bytes[part->size + length] = '\0';
    part->size += length + 1;
}

#define LIST(type, ...) (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}) / sizeof(type)
#define NUMBERS(...) LIST(uint64_t, __VA_ARGS__)
#define TEXTS(...) LIST(text_field, __VA_ARGS__)
#define NONE NULL, 0
typedef const char *text_field;

static void write_record(struct zone_writer *writer, enum zone_record_type type, const uint64_t *numbers,
                         size_t number_count, const text_field *texts, size_t text_count)
{
    struct part *part = &writer->records;
    uint16_t header[2] = {type};
    size_t start = part->size;
    part->size += sizeof header;
    for (size_t i = 0; i < number_count; i++)
        put_number(part, numbers[i]);
    for (size_t i = 0; i < text_count; i++)
        put_text(part, texts[i]);
    header[1] = (uint16_t)(part->size - start - sizeof header);
    memcpy(part->bytes + start, header, sizeof header);
    if (part->size >= PART_TARGET)
        flush_records(writer);
}

struct zone_writer *zone_writer_new(const struct zone_writer_settings *wanted)
{
    struct zone_writer_settings settings = *wanted;
    if (settings.last_bytes && settings.last_bytes < BLOCK_ROOM + sizeof(struct kept_block))
        settings.last_bytes = BLOCK_ROOM + sizeof(struct kept_block);
    struct zone_writer *writer =
        mmap(NULL, sizeof *writer + settings.last_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (writer == MAP_FAILED)
        return NULL;
    writer->settings = settings;
    if (settings.appends) {
        writer->offset = lseek(settings.fd, 0, SEEK_END);
        return writer;
    }
    struct zone_file_header header = {ZONE_FILE_MAGIC, ZONE_FILE_VERSION, sizeof header};
    write_bytes(writer, &header, sizeof header);
    write_record(writer, ZONE_RECORD_START,
                 NUMBERS(clock_now_ns(), clock_read_ns(CLOCK_REALTIME), clock_read_ns(CLOCK_MONOTONIC),
                         clock_read_ns(CLOCK_BOOTTIME)),
                 NONE);
    return writer;
}

void zone_writer_free(struct zone_writer *writer)
{
    if (writer)
        munmap(writer, sizeof *writer + writer->settings.last_bytes);
}

int zone_writer_finish(struct zone_writer *writer, struct zone_ending ending)
{
    zone_writer_flush(writer);
    off_t offset = writer->offset;
    ring_write(writer);
    write_record(writer, ZONE_RECORD_END,
                 NUMBERS(ending.time_ns, ending.dropped, writer->overwritten, ending.exit_status_plus_one), NONE);
    flush_records(writer);
    writer->offset = offset;
    writer->has_ending = true;
    return writer->error;
}

void zone_write_fact(struct zone_writer *writer, const char *key, const char *text)
{
    if (text)
        write_record(writer, ZONE_RECORD_FACT, NONE, TEXTS(key, text));
}

void zone_write_mark_name(struct zone_writer *writer, uint64_t id, const char *text)
{
    write_record(writer, ZONE_RECORD_MARK, NUMBERS(id), TEXTS(text));
}

void zone_write_note(struct zone_writer *writer, const char *id, const char *message, const char *cause,
                     const char *cure)
{
    write_record(writer, ZONE_RECORD_NOTE, NONE, TEXTS(id, message, cause, cure));
}

void zone_write_calling_thread(struct zone_writer *writer, const struct zone_thread_facts *facts)
{
    write_record(writer, ZONE_RECORD_CALLING_THREAD, NUMBERS(facts->pid, facts->tid),
                 TEXTS(facts->name, facts->process));
}

void zone_write_call_frame(struct zone_writer *writer, struct zone_call_frame frame)
{
    write_record(writer, ZONE_RECORD_CALL_FRAME, NUMBERS(frame.caller, frame.module, frame.file_offset, frame.is_call),
                 NONE);
}

void zone_write_calls(struct zone_writer *writer, struct zone_calls calls)
{
    write_record(writer, ZONE_RECORD_CALLS, NUMBERS(calls.thread, calls.frame, calls.count, calls.own_ns), NONE);
}

void zone_rewrite_name(struct zone_writer *writer, uint32_t number, const struct zone_name *name)
{
    write_record(writer, ZONE_RECORD_NAME, NUMBERS(number, name->kind, name->value, name->line),
                 TEXTS(name->text, name->file));
}

uint32_t zone_write_name(struct zone_writer *writer, const struct zone_name *name)
{
    zone_rewrite_name(writer, ++writer->name_count, name);
    return writer->name_count;
}

void zone_write_thread(struct zone_writer *writer, struct zone_stream *stream, const struct zone_thread_facts *facts)
{
    if (!stream->number)
        stream->number = ++writer->stream_count;
    write_record(writer, ZONE_RECORD_THREAD, NUMBERS(stream->number, facts->pid, facts->tid, facts->flags),
                 TEXTS(facts->name, facts->process));
}

static uint8_t *column_end(struct zone_writer *writer, enum zone_column column)
{
    return writer->columns[column].bytes + writer->columns[column].size;
}

struct zone_pen zone_pen_take(struct zone_writer *writer, const struct zone_stream *stream)
{
    for (const struct part *column = writer->columns; column < writer->columns + ZONE_COLUMNS; column++)
        if (column->size >= PART_TARGET - ZONE_PEN_EVENTS)
            zone_writer_flush(writer);
    if (writer->current_stream != stream->number) {
        writer->current_stream = stream->number;
        writer->switches++;
        put_number(&writer->columns[ZONE_COLUMN_OPERATIONS], (uint64_t)stream->number << ZONE_OP_BITS | ZONE_OP_THREAD);
        put_number(&writer->columns[ZONE_COLUMN_STEP_FIRST], 0);
        put_number(&writer->columns[ZONE_COLUMN_ARGUMENTS], stream->last_ns);
    }
    return (struct zone_pen){column_end(writer, ZONE_COLUMN_OPERATIONS), column_end(writer, ZONE_COLUMN_STEP_FIRST),
                             column_end(writer, ZONE_COLUMN_STEP_REST), stream->last_ns};
}

void zone_pen_put_back(struct zone_writer *writer, struct zone_stream *stream, struct zone_pen pen)
{
    const uint8_t *ends[] = {pen.operations, pen.step_first, pen.step_rest};
    for (size_t i = 0; i < sizeof ends / sizeof *ends; i++)
        writer->columns[i].size = (size_t)(ends[i] - writer->columns[i].bytes);
    stream->last_ns = pen.last_ns;
}

static void write_event(struct zone_writer *writer, struct zone_stream *stream, uint64_t time_ns, uint32_t name,
                        enum zone_operation operation)
{
    struct zone_pen pen = zone_pen_take(writer, stream);
    zone_pen_write(&pen, (uint64_t)name << ZONE_OP_BITS | operation, time_ns);
    zone_pen_put_back(writer, stream, pen);
}

void zone_write_begin(struct zone_writer *writer, struct zone_stream *stream, uint64_t time_ns, uint32_t name)
{
    write_event(writer, stream, time_ns, name, ZONE_OP_BEGIN);
}

void zone_write_end(struct zone_writer *writer, struct zone_stream *stream, uint64_t time_ns, uint32_t name)
{
    write_event(writer, stream, time_ns, name, ZONE_OP_END);
}

void zone_write_other(struct zone_writer *writer, struct zone_stream *stream, uint64_t time_ns, uint32_t name,
                      enum zone_other kind, const uint64_t arguments[3])
{
    write_event(writer, stream, time_ns, name, ZONE_OP_OTHER);
    struct part *column = &writer->columns[ZONE_COLUMN_ARGUMENTS];
    put_number(column, kind);
    for (size_t i = 0; i < 3; i++)
        put_number(column, arguments[i]);
}

void zone_write_gauge(struct zone_writer *writer, struct zone_stream *stream, uint64_t time_ns, uint32_t name,
                      double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    zone_write_other(writer, stream, time_ns, name, ZONE_OTHER_GAUGE, (uint64_t[3]){__builtin_bswap64(bits)});
}
