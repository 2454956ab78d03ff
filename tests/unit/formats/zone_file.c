#include "unit.h"

#include "base/clock.h"
#include "base/file.h"
#include "formats/read.h"
#include "formats/zones/writer.h"

#include <sys/mman.h>
#include <zstd.h>

enum {
    NAMES = 300,
    THREADS = 5,
    DEPTH = 20,
};

struct expected {
    uint64_t count[NAMES], duration_ns[NAMES];
    int64_t amount;
};

static size_t pack_some(void *random, uint8_t *packed, const uint8_t *bytes, size_t size)
{
    size_t packed_size = size && g_rand_boolean(random) ? ZSTD_compress(packed, size - 1, bytes, size, 1) : 0;
    return ZSTD_isError(packed_size) ? 0 : packed_size;
}

struct walker {
    struct zone_stream stream;
    uint64_t now_ns;
    size_t depth;
    uint32_t names[DEPTH];
    uint64_t starts_ns[DEPTH];
};

/* Steps are of every length that a varint has, up to a minute. */
static void take_step(struct zone_writer *writer, struct walker *walker, GRand *random, bool ends,
                      struct expected *expected)
{
    walker->now_ns += (uint64_t)g_rand_int(random) << 4 >> g_rand_int_range(random, 0, 37);
    if (walker->depth && (ends || walker->depth == DEPTH || g_rand_boolean(random))) {
        uint32_t name = walker->names[--walker->depth];
        zone_write_end(writer, &walker->stream, walker->now_ns, name + 1);
        expected->count[name]++;
        expected->duration_ns[name] += walker->now_ns - walker->starts_ns[walker->depth];
    } else if (g_rand_int_range(random, 0, 10)) {
        uint32_t name = (uint32_t)(walker->depth * (NAMES / DEPTH)) + g_rand_int(random) % (walker->depth < 2 ? 15 : 1);
        walker->names[walker->depth] = name;
        walker->starts_ns[walker->depth++] = walker->now_ns;
        zone_write_begin(writer, &walker->stream, walker->now_ns, name + 1);
    } else {
        int32_t amount = (int32_t)g_rand_int(random);
        zone_write_other(writer, &walker->stream, walker->now_ns, 1, ZONE_OTHER_COUNT, (uint64_t[3]){zigzag(amount)});
        expected->amount += amount;
    }
}

static GBytes *write_file(GRand *random, int events, uint64_t last_bytes, struct expected *expected)
{
    AUTO_FD int fd = memfd_create("zones", 0);
    struct zone_writer *writer =
        zone_writer_new(&(struct zone_writer_settings){fd, false, last_bytes, pack_some, random});
    for (int i = 0; i < NAMES; i++) {
        g_autofree char *text = g_strdup_printf("%d", i);
        zone_write_name(writer, &(struct zone_name){.text = text});
    }
    struct walker walkers[THREADS] = {0};
    for (uint32_t i = 0; i < THREADS; i++) {
        walkers[i].now_ns = clock_now_ns();
        zone_write_thread(writer, &walkers[i].stream, &(struct zone_thread_facts){1, 1 + i, 0, "thread", "process"});
    }
    struct walker *walker = walkers;
    for (int i = 0; i < events; i++) {
        if (!g_rand_int_range(random, 0, 50))
            walker = &walkers[g_rand_int_range(random, 0, THREADS)];
        take_step(writer, walker, random, false, expected);
        if (i == events / 2) /* as after a dlclose() without the launcher */
            zone_writer_finish(writer, (struct zone_ending){.time_ns = 1});
    }
    for (walker = walkers; walker < walkers + THREADS; walker++)
        while (walker->depth)
            take_step(writer, walker, random, true, expected);
    assert_int_equal(zone_writer_finish(writer, (struct zone_ending){.time_ns = clock_now_ns()}), 0);
    zone_writer_free(writer);
    return file_map_read_only(fd, NULL);
}

static struct run *read_file(GBytes *bytes)
{
    g_autoptr(recorded_run) run = run_new();
    bool is_read =
        run_read_input(run, &(struct input){.name = "file", .bytes = bytes}, &(struct read_options){0}, NULL);
    return is_read ? g_steal_pointer(&run) : NULL;
}

TEST(what_is_written_is_read)
{
    for (unsigned seed = 0; seed < 6; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct expected expected = {0};
        g_autoptr(GBytes) bytes = write_file(random, 300 << 2 * seed, 0, &expected);
        g_autoptr(recorded_run) run = read_file(bytes);
        const struct zones *zones = &run->timeline.zones;
        struct expected found = {.amount = (int64_t)zones->values.items[0].total};
        VEC_EACH(zone, &zones->list) {
            int name = atoi(zones_text(zones, zone->name));
            found.count[name] = zone->durations.count;
            found.duration_ns[name] = zone->durations.ns.sum;
            assert_int_equal(zone->unmatched_begins + zone->unmatched_ends, 0);
        }
        assert_memory_equal(&found, &expected, sizeof found);
        assert_int_equal(run->caveats.count, 0);
    }
}

TEST(a_flight_recorder_keeps_whole_blocks_within_its_size)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    g_autoptr(GBytes) bytes = write_file(random, 1000000, 1 << 20, &(struct expected){0});
    assert_in_range(g_bytes_get_size(bytes), 700000, (1 << 20) + 8000);
    g_autoptr(recorded_run) run = read_file(bytes);
    assert_int_equal(run->caveats.count, 1);
    assert_string_equal(run->caveats.items[0].id, "flight_recorder");
    VEC_EACH(zone, &run->timeline.zones.list)
        assert_int_equal(zone->unmatched_begins + zone->unmatched_ends, 0);
}

TEST(a_cut_file_says_so_and_a_damaged_one_is_survived)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    for (int round = 0; round < 400; round++) {
        g_autoptr(GBytes) bytes = write_file(random, 400, 0, &(struct expected){0});
        int size = (int)g_bytes_get_size(bytes);
        g_autoptr(GBytes) cut = g_bytes_new(g_bytes_get_data(bytes, NULL), (size_t)g_rand_int_range(random, 16, size));
        g_autoptr(recorded_run) run = read_file(cut);
        assert_string_equal(run->caveats.items[0].id, CAVEAT_UNFINISHED_FILE);

        uint8_t *copy = g_memdup2(g_bytes_get_data(bytes, NULL), (size_t)size);
        for (int i = 0; i < 3; i++)
            copy[g_rand_int_range(random, 16, size)] = (uint8_t)g_rand_int(random);
        g_autoptr(GBytes) damaged = g_bytes_new_take(copy, (size_t)size);
        g_autoptr(recorded_run) survivor = read_file(damaged);
        assert_non_null(survivor);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_is_read),
        cmocka_unit_test(a_flight_recorder_keeps_whole_blocks_within_its_size),
        cmocka_unit_test(a_cut_file_says_so_and_a_damaged_one_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
