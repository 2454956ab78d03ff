#include "unit.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/file.h"
#include "formats/perf/sample.h"
#include "formats/perf/stream.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    FILE_BYTES = 17 << 20,
    DATA_START = 104,
};

static const struct perf_event_attr attr = {
    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
                   PERF_SAMPLE_STACK_USER | PERF_SAMPLE_DATA_SRC,
    .sample_regs_user = 7,
    .sample_stack_user = 4096,
    .sample_id_all = true,
};

static void put_words(byte_buffer *out, uint64_t count)
{
    for (; count; count--)
        buffer_put_u64(out, (out->count + 1) * UINT64_C(0x9e3779b97f4a7c15));
}

static void put_sample(byte_buffer *out, GRand *random, uint64_t time_ns, bool is_regular)
{
    buffer_put_u64(out,
                   g_rand_int_range(random, 0, out->count > FILE_BYTES / 3 && is_regular ? 500 : 9)); /* the address */
    buffer_put_u64(out, time_ns);
    uint64_t depth = g_rand_int_range(random, 0, is_regular || g_rand_boolean(random) ? 8 : 600);
    buffer_put_u64(out, depth);
    put_words(out, depth);
    buffer_put_u64(out, PERF_SAMPLE_REGS_ABI_64);
    put_words(out, 3);
    int words = g_rand_int_range(random, 0, 5) ? g_rand_int_range(random, 1, 7000) : 0;
    words = is_regular && g_rand_int_range(random, 0, 100) ? (int)attr.sample_stack_user / 8 : words;
    buffer_put_u64(out, (uint64_t)words * 8);
    put_words(out, words);
    if (words) /* what was filled, which is often all or nearly all */
        buffer_put_u64(out, words * 8 - g_rand_int_range(random, 0, g_rand_boolean(random) ? 3 : words * 8 + 1));
    put_words(out, 1 + (g_rand_int_range(random, 0, 20) ? 0 : 50));
}

/* With rare rounds, most samples wait longer than they are kept. Only a regular file is read in two places. */
static byte_buffer make_file(GRand *random, int round_odds, bool is_regular)
{
    byte_buffer out = {0};
    buffer_put_zeros(&out, DATA_START);
    for (uint64_t time_ns = 1000; out.count < FILE_BYTES; time_ns += 10) {
        size_t start = out.count;
        int luck = g_rand_int_range(random, is_regular ? 10 : 0, 400);
        uint32_t type = !g_rand_int_range(random, 0, round_odds) ? RECORD_FINISHED_ROUND
                        : luck < 2                               ? RECORD_THREAD_MAP
                        : luck < 3                               ? 0 /* damage */
                        : luck < 100                             ? PERF_RECORD_COMM
                                                                 : PERF_RECORD_SAMPLE;
        buffer_put_u64(&out, 0);
        if (type == PERF_RECORD_SAMPLE) {
            put_sample(&out, random, time_ns + (uint64_t)g_rand_int_range(random, 0, 100), is_regular);
        } else if (type != RECORD_FINISHED_ROUND) {
            put_words(&out, g_rand_int_range(random, 0, luck < 10 ? 8000 : 10));
            buffer_put_u64(&out, time_ns);
        }
        memcpy(out.items + start, &(struct perf_event_header){type, 0, (uint16_t)(out.count - start)}, 8);
    }
    out.count -= 8;
    return out;
}

struct notes {
    const struct perf_file *file;
    bool skips_stacks;
    byte_buffer seen;
};

static void note_record(const uint8_t *record, void *context)
{
    struct notes *notes = context;
    struct perf_sample sample;
    buffer_put_u64(&notes->seen, perf_file_offset_of(notes->file, record));
    if (record_type(record) != PERF_RECORD_SAMPLE) {
        buffer_put(&notes->seen, record, record_size(record));
        return;
    }
    assert_true(perf_sample_parse(&attr, record, &sample));
    buffer_put(&notes->seen, record + RECORD_HEADER_SIZE,
               (size_t)(sample.registers + 24 - record) - RECORD_HEADER_SIZE);
    buffer_put_u64(&notes->seen, sample.data_source);
    if (!notes->skips_stacks || !sample.ip) {
        buffer_put(&notes->seen, sample.stack, sample.stack_size);
        buffer_put_u64(&notes->seen, sample.stack_size < sample.stack_capacity);
    }
}

static byte_buffer read_file(const struct input *input, bool reads_ahead, bool skips_stacks)
{
    struct perf_file file;
    perf_file_init(&file, input->bytes, false);
    file.data_start = DATA_START;
    file.data_end = file.size;
    perf_events_add(&file.events, &attr, sizeof attr);
    struct notes notes = {&file, .skips_stacks = skips_stacks};
    struct record_consumer consumer = {note_record, .context = &notes};
    if (reads_ahead)
        assert_non_null(consumer.ahead = read_ahead_new(&file, input, skips_stacks));
    perf_stream_read(&file, &consumer);
    g_clear_pointer(&consumer.ahead, read_ahead_free);
    for (unsigned i = 0; i < file.damage->len; i++)
        buffer_put_string(&notes.seen, file.damage->pdata[i]);
    perf_file_clear(&file);
    return notes.seen;
}

static void reading_ahead_gives_what_the_mapping_does(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    for (int kind = 0; kind < 3; kind++) {
        byte_buffer contents = make_file(random, kind == 1 ? 1000 : 10, kind == 2);
        g_autoptr(GBytes) bytes = g_bytes_new_take(contents.items, contents.count);
        g_autofree char *path = NULL;
        AUTO_FD int fd = g_file_open_tmp(NULL, &path, NULL);
        assert_true(file_write_at(fd, contents.items, contents.count, 0));
        assert_int_equal(futimens(fd, (struct timespec[]){{5, 0}, {5, 0}}), 0);
        struct input input = {path, bytes, .modified_real_ns = 5 * NS_PER_SECOND};
        for (int skips_stacks = 0; skips_stacks < 2; skips_stacks++) {
            byte_buffer expected = read_file(&input, false, skips_stacks);
            byte_buffer seen = read_file(&input, true, skips_stacks);
            assert_true(expected.count > FILE_BYTES / 100);
            assert_int_equal(seen.count, expected.count);
            assert_true(memcmp(seen.items, expected.items, seen.count) == 0);
            vec_clear(&expected);
            vec_clear(&seen);
        }
        unlink(path);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(reading_ahead_gives_what_the_mapping_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
