#include "unit.h"

#include "base/file.h"
#include "formats/perf/writer.h"

#include <unistd.h>
#include <zstd.h>

/* What perf does with each record: it fails on one that gives no bytes. */
static size_t unpack_record_by_record(GBytes *file)
{
    const uint8_t *base = g_bytes_get_data(file, NULL);
    struct perf_header header;
    memcpy(&header, base, sizeof header);
    ZSTD_DStream *zstd = ZSTD_createDStream();
    static uint8_t unpacked[1 << 20];
    size_t total = 0;
    const uint8_t *end = base + header.data.offset + header.data.size;
    for (const uint8_t *record = base + header.data.offset; record < end; record += record_size(record)) {
        if (record_type(record) != RECORD_COMPRESSED)
            continue;
        struct cursor body = record_body(record);
        ZSTD_outBuffer out = {unpacked, sizeof unpacked, 0};
        assert_false(ZSTD_isError(ZSTD_decompressStream(zstd, &out, &(ZSTD_inBuffer){body.next, body.remaining, 0})));
        assert_true(out.pos > 0);
        total += out.pos;
    }
    ZSTD_freeDStream(zstd);
    return total;
}

TEST(every_compressed_record_unpacks_to_something)
{
    enum {
        NOISE_BYTES = 300000
    };
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "noise.data", NULL);
    struct perf_events events = {0};
    perf_events_add(&events, &(struct perf_event_attr){0}, sizeof(struct perf_event_attr))->name = g_strdup("cycles");
    struct recording_facts facts = {0};
    struct perf_writer *writer = perf_writer_new(path, &events, &facts, NULL);

    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (size_t i = 0; i < NOISE_BYTES / 4; i++)
        buffer_put_u32(perf_writer_records(writer), g_rand_int(random));
    assert_true(perf_writer_flush(writer, NULL));
    assert_true(perf_writer_finish(writer, NULL, NULL)); /* with nothing new to end the frame with */

    g_autoptr(GBytes) file = file_map_read_only(perf_writer_fd(writer), NULL);
    assert_int_equal(unpack_record_by_record(file), NOISE_BYTES + RECORD_HEADER_SIZE);
    perf_writer_free(writer);
    perf_events_clear(&events);
    unlink(path);
    rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_compressed_record_unpacks_to_something)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
