#include "capture/spe_capture.h"

#include "unit.h"

enum {
    RING_BYTES = 256
};

/* Plain memory, with the test in the place of the hardware. */
struct bench {
    struct perf_event_mmap_page control;
    uint8_t bytes[RING_BYTES];
    struct ring ring;
    struct spe_capture capture;
    struct perf_events events;
    struct feed *feed;
};

static void set_up(struct bench *bench, uint64_t offset)
{
    *bench = (struct bench){.control = {.aux_head = offset, .aux_tail = offset}};
    spe_capture_add(&bench->capture, 1, 7, &bench->ring, -1);
    VEC_EACH(entry, &bench->capture.rings)
        if (entry->ring)
            entry->aux = (struct aux_ring){&bench->control, bench->bytes, RING_BYTES};
    bench->feed = feed_new(&bench->events);
}

static void tear_down(struct bench *bench)
{
    feed_close(bench->feed);
    for (struct feed_round round; feed_take_round(bench->feed, &round);)
        vec_clear(&round.tool_records);
    feed_free(bench->feed);
    vec_clear(&bench->capture.rings);
}

static uint8_t byte_at(uint64_t offset)
{
    return (uint8_t)(offset % 251 + 1);
}

static void write_trace(struct bench *bench, size_t size)
{
    for (size_t i = 0; i < size; i++, bench->control.aux_head++)
        bench->bytes[bench->control.aux_head % RING_BYTES] = byte_at(bench->control.aux_head);
}

TEST(every_byte_arrives_once_however_the_ring_wraps)
{
    struct bench bench;
    uint64_t offset = UINT32_MAX - 1000;
    set_up(&bench, offset);
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    for (size_t round = 0; round < 2000; round++) {
        size_t size = round < 2 ? round * RING_BYTES : (size_t)g_rand_int_range(chance, 0, RING_BYTES + 1);
        write_trace(&bench, size);
        byte_buffer *out = feed_tool_records(bench.feed);
        out->count = 0;
        spe_capture_drain(&bench.capture, bench.feed, 42, false);
        size_t padded = (size + 7) / 8 * 8;
        assert_int_equal(bench.control.aux_tail, bench.control.aux_head);
        assert_int_equal(out->count, size ? 48 + padded : 0);
        if (!size)
            continue;
        assert_memory_equal(out->items, ((uint64_t[]){UINT64_C(48) << 48 | 71, padded, offset}), 24);
        assert_memory_equal(out->items + 32, ((uint32_t[]){1, 42, 7, 0}), 16);
        for (size_t i = 0; i < padded; i++)
            assert_int_equal(out->items[48 + i], i < size ? byte_at(offset++) : 0);
    }
    tear_down(&bench);
}

TEST(a_slow_disk_leaves_the_bytes_in_the_ring)
{
    struct bench bench;
    set_up(&bench, 0);
    buffer_extend(feed_tool_records(bench.feed), 257 << 20); /* never touched, so it takes no memory */
    write_trace(&bench, 64);
    spe_capture_drain(&bench.capture, bench.feed, -1, false);
    assert_int_equal(bench.control.aux_tail, 0);
    tear_down(&bench);
}

static void note_aux(struct spe_capture *capture, uint64_t flags)
{
    const uint64_t record[] = {UINT64_C(32) << 48 | PERF_RECORD_AUX, 0, 64, flags};
    spe_capture_note(capture, (const uint8_t *)record);
}

TEST(only_truncation_restarts_the_events)
{
    struct bench bench;
    set_up(&bench, 0);
    note_aux(&bench.capture, PERF_AUX_FLAG_COLLISION);
    assert_false(spe_capture_needs_restart(&bench.capture));
    note_aux(&bench.capture, PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL);
    assert_true(spe_capture_needs_restart(&bench.capture));
    assert_true(spe_capture_needs_restart(&bench.capture));
    assert_false(spe_capture_needs_restart(&bench.capture));
    tear_down(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_byte_arrives_once_however_the_ring_wraps),
                                       cmocka_unit_test(a_slow_disk_leaves_the_bytes_in_the_ring),
                                       cmocka_unit_test(only_truncation_restarts_the_events)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
