#include "formats/perf/writer.h"

#include "base/error.h"
#include "base/file.h"
#include "base/output_file.h"
#include "formats/perf/encode.h"
#include "formats/perf/feature_set.h"
#include "formats/perf/tracing_data.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

/* The layout: header, ids, attrs, the features known at the start, samples, the table of features, the final features.
 * Only the table has to follow the samples, so it moves with each flush and points back until the end. */
enum {
    FULL_BYTES = 256 << 10,
    MAX_UNPACKED_PIECE = 60 << 10, /* fits a record even if it does not compress */
    FRAME_BYTES = 2 << 20,         /* each zstd frame has a checksum, and is all that damage to it can spoil */
};

struct perf_writer {
    struct output_file file;
    const struct perf_events *events;
    const struct recording_facts *facts;
    struct perf_header header;
    byte_buffer table; /* of the features that the header lists */
    uint64_t file_size;
    byte_buffer records;
    byte_buffer trace_index; /* where the AUXTRACE records are: without it, perf decodes only some of them */
    /* Read once: after a capture, tracefs stands still for seconds while the kernel releases the tracepoints. */
    byte_buffer tracing_data;
    ZSTD_CCtx *zstd;
    size_t frame_bytes;
};

static bool write_or_fail(struct perf_writer *writer, const void *bytes, size_t size, uint64_t offset, GError **error)
{
    return file_write_at(writer->file.fd, bytes, size, (off_t)offset) ||
           fail_errno(error, "cannot write %s", writer->file.path);
}

static uint64_t data_end(const struct perf_writer *writer)
{
    return writer->header.data.offset + writer->header.data.size;
}

/* Makes the table for features whose contents are, or will be, at `offset`. */
static void list_features(struct perf_writer *writer, const struct feature_set *features, uint64_t offset)
{
    writer->table.count = 0;
    VEC_EACH(section, &features->sections) {
        buffer_put_u64(&writer->table, offset + section->offset);
        buffer_put_u64(&writer->table, section->size);
    }
    memcpy(writer->header.features, features->present, sizeof writer->header.features);
}

/* Writes `samples` over the table and the table after them. In between, the header lists no features, so the file is
 * valid at every moment. Room is taken first: a full disk then leaves it as it was. */
static bool append(struct perf_writer *writer, const byte_buffer *samples, GError **error)
{
    uint64_t offset = data_end(writer);
    uint64_t new_size = offset + samples->count + writer->table.count;
    byte_buffer tail = {0};
    buffer_put(&tail, samples->items, samples->count);
    buffer_put(&tail, writer->table.items, writer->table.count);
    size_t overlap = MIN(writer->file_size - offset, tail.count);
    struct perf_header bare = writer->header;
    memset(bare.features, 0, sizeof bare.features);

    bool is_written = write_or_fail(writer, tail.items + overlap, tail.count - overlap, offset + overlap, error) &&
                      write_or_fail(writer, &bare, sizeof bare, 0, error) &&
                      write_or_fail(writer, tail.items, overlap, offset, error);
    vec_clear(&tail);
    if (!is_written)
        return false;
    writer->file_size = MAX(writer->file_size, new_size);
    writer->header.data.size += samples->count;
    return write_or_fail(writer, &writer->header, sizeof writer->header, 0, error);
}

static void put_round(byte_buffer *out)
{
    record_end(out, record_begin(out, RECORD_FINISHED_ROUND, 0));
}

static bool write_start(struct perf_writer *writer, GError **error)
{
    struct perf_header *header = &writer->header;
    const struct perf_events *events = writer->events;
    byte_buffer out = {0};
    buffer_put_zeros(&out, sizeof *header);
    for (size_t i = 0; i < events->list.count; i++)
        buffer_put_u64(&out, i + 1);
    header->attrs.offset = out.count;
    for (size_t i = 0; i < events->list.count; i++) {
        put_portable_attr(&out, &events->list.items[i].attr);
        buffer_put(&out, &(struct perf_section){sizeof *header + 8 * i, 8}, sizeof(struct perf_section));
    }
    header->attrs.size = out.count - header->attrs.offset;
    header->attr_size = PERF_ATTR_SIZE_VER7 + sizeof(struct perf_section);

    struct feature_set features;
    feature_set_build(&features, events, writer->facts, &writer->tracing_data, &writer->trace_index, NULL);
    list_features(writer, &features, out.count);
    buffer_put(&out, features.contents.items, features.contents.count);
    feature_set_clear(&features);
    buffer_put_zeros(&out, -out.count % 8);
    struct perf_spare_table spare = {out.count, .magic = SPARE_TABLE_MAGIC};
    memcpy(spare.features, header->features, sizeof spare.features);
    buffer_put(&out, writer->table.items, writer->table.count);
    buffer_put(&out, &spare, sizeof spare);

    /* perf refuses a file whose data is empty. */
    header->data.offset = out.count;
    put_round(&out);
    header->data.size = out.count - header->data.offset;
    buffer_put(&out, writer->table.items, writer->table.count);
    memcpy(out.items, header, sizeof *header);
    writer->file_size = out.count;
    bool is_written = write_or_fail(writer, out.items, out.count, 0, error);
    vec_clear(&out);
    return is_written;
}

struct perf_writer *perf_writer_new(const char *path, const struct perf_events *events,
                                    const struct recording_facts *facts, GError **error)
{
    struct perf_writer *writer = g_new(struct perf_writer, 1);
    *writer = (struct perf_writer){.events = events, .facts = facts, .zstd = ZSTD_createCCtx()};
    writer->header = (struct perf_header){.magic = PERF_MAGIC, .size = sizeof writer->header};
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, SAMPLE_COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
    tracing_data_encode(events, &writer->tracing_data);
    if (output_file_create(&writer->file, path, error) && write_start(writer, error))
        return writer;
    perf_writer_withdraw(writer);
    perf_writer_free(writer);
    return NULL;
}

void perf_writer_withdraw(struct perf_writer *writer)
{
    output_file_withdraw(&writer->file);
}

void perf_writer_free(struct perf_writer *writer)
{
    if (!writer)
        return;
    output_file_clear(&writer->file);
    ZSTD_freeCCtx(writer->zstd);
    vec_clear(&writer->records);
    vec_clear(&writer->tracing_data);
    vec_clear(&writer->trace_index);
    vec_clear(&writer->table);
    g_free(writer);
}

byte_buffer *perf_writer_records(struct perf_writer *writer)
{
    return &writer->records;
}

int perf_writer_fd(const struct perf_writer *writer)
{
    return writer->file.fd;
}

bool perf_writer_is_full(const struct perf_writer *writer)
{
    return writer->records.count >= FULL_BYTES;
}

/* perf gives up at a COMPRESSED record that unpacks to nothing, so each holds a whole, flushed piece. */
static void put_compressed(struct perf_writer *writer, ZSTD_inBuffer piece, ZSTD_EndDirective end, byte_buffer *out)
{
    size_t start = record_begin(out, RECORD_COMPRESSED, 0);
    size_t room = MAX_RECORD_SIZE - RECORD_HEADER_SIZE;
    ZSTD_outBuffer packed = {buffer_extend(out, room), room, 0};
    size_t left = ZSTD_compressStream2(writer->zstd, &packed, &piece, end);
    g_assert(left == 0);
    out->count -= room - packed.pos;
    record_end(out, start);
}

static bool flush(struct perf_writer *writer, bool ends_frame, GError **error)
{
    if (!writer->records.count && !(ends_frame && writer->frame_bytes))
        return true;
    if (!writer->records.count)
        put_round(&writer->records);
    byte_buffer out = {0};
    for (size_t at = 0; at < writer->records.count; at += MAX_UNPACKED_PIECE) {
        size_t size = MIN(writer->records.count - at, MAX_UNPACKED_PIECE);
        bool is_last = at + size == writer->records.count;
        put_compressed(writer, (ZSTD_inBuffer){writer->records.items + at, size, 0},
                       ends_frame && is_last ? ZSTD_e_end : ZSTD_e_flush, &out);
    }
    writer->frame_bytes = ends_frame ? 0 : writer->frame_bytes + writer->records.count;
    writer->records.count = 0;
    if (ends_frame) {
        put_round(&out);
        g_clear_pointer(&writer->file.older, g_bytes_unref);
    }
    bool is_written = append(writer, &out, error);
    vec_clear(&out);
    return is_written;
}

bool perf_writer_flush(struct perf_writer *writer, GError **error)
{
    return flush(writer, writer->frame_bytes + writer->records.count >= FRAME_BYTES, error);
}

bool perf_writer_add_tool_records(struct perf_writer *writer, const byte_buffer *records, GError **error)
{
    uint64_t offset = data_end(writer);
    if (!append(writer, records, error))
        return false;
    for (size_t at = 0; at < records->count;) {
        const uint8_t *record = records->items + at;
        struct perf_section entry = {offset + at, record_size(record)};
        at += entry.size;
        if (record_type(record) == RECORD_AUXTRACE) {
            buffer_put(&writer->trace_index, &entry, sizeof entry);
            at += load_u64(record + RECORD_HEADER_SIZE);
        }
    }
    return true;
}

/* The command may have cleaned the folder, as `make clean` or `git clean` does. */
static bool restore_if_deleted(struct perf_writer *writer, GError **error)
{
    struct stat status;
    if (fstat(writer->file.fd, &status) != 0 || status.st_nlink)
        return true;
    g_autoptr(GBytes) bytes = file_map_read_only(writer->file.fd, error);
    if (!bytes)
        return false;
    g_autofree char *folder = g_path_get_dirname(writer->file.path);
    g_mkdir_with_parents(folder, 0777);
    AUTO_FD int fd = open(writer->file.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return (fd >= 0 && file_write_at(fd, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0)) ||
           fail_errno(error, "%s was deleted during the run, and cannot be put back", writer->file.path);
}

bool perf_writer_finish(struct perf_writer *writer, const byte_buffer *names, GError **error)
{
    if (!flush(writer, true, error))
        return false;
    struct feature_set features;
    feature_set_build(&features, writer->events, writer->facts, &writer->tracing_data, &writer->trace_index, names);
    /* The table may grow by the names' entry, and must not run into contents that it points to. */
    uint64_t offset =
        MAX(writer->file_size, data_end(writer) + (features.sections.count + 1) * sizeof(struct perf_section));
    bool is_written = write_or_fail(writer, features.contents.items, features.contents.count, offset, error);
    if (is_written) {
        writer->file_size = offset + features.contents.count;
        list_features(writer, &features, offset);
        is_written = append(writer, &(byte_buffer){0}, error);
    }
    feature_set_clear(&features);
    return is_written && (!names || restore_if_deleted(writer, error));
}
