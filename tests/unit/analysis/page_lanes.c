#include "unit.h"

#include "analysis/page/lanes.h"

enum {
    TRACKS = 3,
    SLICES = 800000, /* of each: together more than a page holds */
};

static const struct table *table_named(const struct document *document, const char *id)
{
    unsigned i = 0;
    while (strcmp(((const struct table *)document->tables->pdata[i])->id, id) != 0)
        i++;
    return document->tables->pdata[i];
}

static struct track *add_track(struct run *run, enum track_kind kind, int32_t cpu)
{
    uint32_t id = tracks_add(&run->timeline.tracks, (struct track){kind, cpu, -1, -1, .name = "track"});
    return &run->timeline.tracks.list.items[id];
}

TEST(merging_keeps_every_slice_and_all_their_time)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(recorded_run) run = run_new();
    uint64_t busy_ns[TRACKS] = {0};
    for (int cpu = 0; cpu < TRACKS; cpu++) {
        struct track *track = add_track(run, TRACK_CPU_IDLE, cpu);
        for (uint64_t i = 0, time_ns = 0; i < SLICES; i++) {
            uint64_t start_ns = time_ns + (uint64_t)g_rand_int_range(random, 0, 900);
            uint64_t length_ns = i == 1000 ? 777777 : (uint64_t)g_rand_int_range(random, 0, 900);
            vec_push(&track->slices, (struct slice){start_ns, time_ns = start_ns + length_ns, i == 1000, 0});
            busy_ns[cpu] += length_ns;
            run->duration_ns = MAX(run->duration_ns, time_ns);
        }
    }
    g_autoptr(report_document) drawings = document_new();
    lanes_draw(drawings, run);

    const struct table *slices = table_named(drawings, "slices");
    assert_in_range(table_row_count(slices), SLICES, 2100000);
    assert_string_equal(drawings->meta.items->id, "resolution_ns");
    const struct value *cells = table_row(slices, 0); /* gap, length, value, count */
    for (size_t lane = 0; lane < TRACKS; lane++) {
        uint64_t length_ns = 0;
        uint64_t count = 0;
        uint64_t long_ones = 0;
        for (uint64_t left = table_cell(table_named(drawings, "lanes"), lane, "slices").number; left--; cells += 4) {
            length_ns += cells[1].number;
            count += cells[3].number;
            long_ones += cells[1].number == 777777 && cells[2].number == 1 && cells[3].number == 1;
        }
        assert_int_equal(length_ns, busy_ns[lane]);
        assert_int_equal(count, SLICES);
        assert_int_equal(long_ones, 1);
    }
}

TEST(processes_that_overlap_get_lanes_of_their_own)
{
    g_autoptr(recorded_run) run = run_new();
    vec_push(&run->profile.processes, (struct profile_process){.pid = 1, .name = "cc"});
    static const uint64_t spans[][2] = {{10, 30}, {20, 50}, {35, 60}};
    for (size_t i = 0; i < G_N_ELEMENTS(spans); i++)
        vec_push(&run->timeline.lives, (struct process_life){0, spans[i][0], spans[i][1]});
    g_autoptr(report_document) drawings = document_new();
    lanes_draw(drawings, run);

    static const uint64_t gaps_and_lengths[][2] = {{10, 20}, {5, 25}, {20, 30}};
    const struct table *slices = table_named(drawings, "slices");
    assert_int_equal(table_row_count(table_named(drawings, "lanes")), 2);
    assert_int_equal(drawings->meta.count, 0);
    for (size_t row = 0; row < G_N_ELEMENTS(spans); row++) {
        assert_int_equal(table_cell(slices, row, "gap").number, gaps_and_lengths[row][0]);
        assert_int_equal(table_cell(slices, row, "length").number, gaps_and_lengths[row][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(merging_keeps_every_slice_and_all_their_time),
                                       cmocka_unit_test(processes_that_overlap_get_lanes_of_their_own)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
