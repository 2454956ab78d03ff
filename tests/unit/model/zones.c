#include "unit.h"

#include "model/run.h"

#include <math.h>

enum {
    NAMES = 6,
    TID = 7,
};

static const struct sample_filter takes_all;

static const struct zone *zone_named(const struct run *run, const char *name)
{
    static const struct zone none;
    VEC_EACH(zone, &run->timeline.zones.list)
        if (strcmp(zones_text(&run->timeline.zones, zone->name), name) == 0)
            return zone;
    return &none;
}

/* "a0 b5 B7 |8 !9": a small letter begins a zone and its capital ends it, | marks a frame and ! is a loss. */
static void play(struct zone_feed *feed, const char *script)
{
    uint32_t lane = zones_thread(feed, TID, TID);
    for (char *next = (char *)script; *next; next += *next == ' ') {
        char letter = *next;
        uint64_t time_ns = g_ascii_strtoull(next + 1, &next, 10);
        enum zone_event_kind kind = letter == '|' ? ZONE_FRAME : g_ascii_islower(letter) ? ZONE_BEGIN : ZONE_END;
        if (letter == '!')
            zones_lose(feed, lane, time_ns);
        else
            zones_add_event(feed, lane, time_ns, kind, zones_name(feed, (char[]){g_ascii_tolower(letter)}, 1));
    }
    zones_close(feed, 0);
}

static struct run *run_of(const char *script, const struct sample_filter *filter)
{
    struct run *run = run_new();
    run->timeline.tracks.are_wanted = true;
    play(zones_open(run, filter, NULL), script);
    return run;
}

static void assert_zone(const struct run *run, const char *name, uint64_t count, uint64_t total_ns, uint64_t self_ns)
{
    assert_int_equal(zone_named(run, name)->durations.count, count);
    assert_int_equal(zone_named(run, name)->total_ns, total_ns);
    assert_int_equal(zone_named(run, name)->self_ns, self_ns);
}

TEST(recursion_is_counted_once)
{
    g_autoptr(recorded_run) run = run_of("a0 b10 a20 A50 B70 A100 b100 B105", &takes_all);
    assert_zone(run, "a", 2, 100, 40 + 30);
    assert_zone(run, "b", 2, 65, 30 + 5);
    const uint32_t depths[] = {2, 1, 0, 0};
    const struct track *track = run->timeline.tracks.list.items;
    assert_int_equal(track->slices.count, 4);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(track->slices.items[i].depth, depths[i]);
}

TEST(a_time_range_cuts_totals_but_not_durations)
{
    g_autoptr(recorded_run) run =
        run_of("a0 b5 B20 b25 B40 b60 B70 A100", &(struct sample_filter){.from_ns = 30, .until_ns = 60});
    assert_zone(run, "a", 1, 30, 20);
    assert_zone(run, "b", 1, 10, 10);
    assert_int_equal(zone_named(run, "b")->durations.max_ns, 15);
    assert_int_equal(run->timeline.zones.length_ns, 30);
}

TEST(a_loss_ends_nothing_wrongly)
{
    g_autoptr(recorded_run) run = run_of("|0 |10 a10 b11 B12 !4 b50 B53 A60 |60 |75", &takes_all);
    assert_zone(run, "a", 0, 0, 0);
    assert_zone(run, "b", 2, 4, 4);
    const struct zones *zones = &run->timeline.zones;
    assert_int_equal(zones->dropped_events, 4);
    assert_int_equal(zones->cut_by_loss, 2);
    assert_int_equal(zones->lanes.items->frames.durations.ns.sum, 10 + 15);
}

TEST(the_worst_frame_has_its_part_of_open_zones)
{
    g_autoptr(recorded_run) run = run_of("m0 |5 a5 A10 s12 |15 S45 a50 A70 s71 |74 S75 M80", &takes_all);
    const struct zones *zones = &run->timeline.zones;
    const struct slow_frame *worst = zones->lanes.items->frames.worst.items;
    assert_int_equal(worst->start_ns, 15);
    assert_int_equal(worst->duration_ns, 59);
    const uint64_t parts_ns[] = {30 + 3, 20, 5 + 1};
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(*zones_text(zones, worst->parts[i].name), "sam"[i]);
        assert_int_equal(worst->parts[i].self_ns, parts_ns[i]);
    }
    assert_true(zone_per_frame(zones, zone_named(run, "a")).total_ns == 12.5);
    assert_true(zone_named(run, "a")->frame_total_ns.squares == 5 * 5 + 20 * 20);
}

TEST(a_zone_around_a_mark_gives_each_frame_its_part)
{
    g_autoptr(recorded_run) run = run_of("m0 f0 |9 F10 f10 |49 F50 f52 f53 |59 F60 |79 F80 f90 F91 M95", &takes_all);
    assert_int_equal(zone_named(run, "m")->frame_total_ns.sum, 79 - 9);
    assert_int_equal(zone_named(run, "f")->frame_total_ns.sum, 40 + 8 + 20);
    assert_true(zone_named(run, "f")->frame_total_ns.squares == 40 * 40 + 8 * 8 + 20 * 20);
}

TEST(waits_go_to_the_zone_that_is_open)
{
    g_autoptr(recorded_run) run = run_new();
    struct zones *zones = &run->timeline.zones;
    struct zone_feed *feed = zones_open_in_schedule(run, &takes_all);
    zones_thread(feed, TID, TID);
    zones_add_wait(zones, TID, 2, 6, true);
    zones_add_wait(zones, TID, 15, 25, false);
    zones_add_wait(zones, TID + 1, 0, 30, false);
    play(feed, "a0 b10 B20 A30");
    const struct zone_node *a = &zones->nodes.items[2];
    const struct zone_node *b = &zones->nodes.items[3];
    assert_int_equal(a->off_cpu.runnable_ns, 4);
    assert_int_equal(a->off_cpu.blocked_ns, 5);
    assert_int_equal(b->off_cpu.runnable_ns, 0);
    assert_int_equal(b->off_cpu.blocked_ns, 5);
}

TEST(only_files_of_one_boot_and_time_share_a_start)
{
    const uint64_t second = 1000000000;
    const struct clock_anchor first = {10 * second, 10 * second, .real_ns = 500 * second};
    const struct {
        struct clock_anchor anchor;
        uint64_t start_ns, duration_ns;
    } cases[] = {
        {{11 * second, 11 * second, .real_ns = 501 * second}, 10 * second, 5 * second},
        {{11 * second, 11 * second, .real_ns = 901 * second}, 11 * second, 7 * second},               /* another boot */
        {{20 * second, 20 * second, .real_ns = 510 * second}, 20 * second, 7 * second},               /* a later run */
        {{10 * second - 9, 10 * second, 500 * second, 10 * second - 5}, 10 * second - 9, 7 * second}, /* too early */
        {{7 * second, 7 * second, 497 * second, 11 * second}, 10 * second, 5 * second}, /* slow to begin */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(recorded_run) run = run_new();
        zones_close(zones_open(run, &takes_all, &first), 5 * second);
        struct zone_feed *feed = zones_open(run, &takes_all, &cases[i].anchor);
        assert_int_equal(zones_start_ns(feed), cases[i].start_ns);
        zones_close(feed, 2 * second);
        assert_int_equal(run->duration_ns, cases[i].duration_ns);
    }
}

struct expected {
    uint64_t count, total_ns, self_ns;
    unsigned depth;
};

struct program {
    GRand *random;
    GString *script;
    uint64_t now_ns;
    struct expected zones[NAMES];
    uint64_t stray_begins, stray_ends;
};

static void write_event(struct program *program, int letter)
{
    g_string_append_printf(program->script, "%c%" G_GUINT64_FORMAT " ", letter, program->now_ns);
}

/* Returns the zone's length. */
static uint64_t write_zone(struct program *program, int depth)
{
    int name = g_rand_int_range(program->random, 0, NAMES);
    struct expected *zone = &program->zones[name];
    uint64_t start_ns = program->now_ns;
    uint64_t inside_ns = 0;
    write_event(program, 'a' + name);
    zone->depth++;
    for (int steps = g_rand_int_range(program->random, 0, 7 - depth); steps > 0; steps--) {
        program->now_ns += (uint64_t)g_rand_int_range(program->random, 0, 50);
        int choice = g_rand_int_range(program->random, 0, 10);
        if (choice < 3)
            write_event(program, "xY|"[choice]);
        else
            inside_ns += write_zone(program, depth + 1);
        program->stray_begins += choice == 0;
        program->stray_ends += choice == 1;
    }
    write_event(program, 'A' + name);
    zone->count++;
    zone->total_ns += --zone->depth ? 0 : program->now_ns - start_ns;
    zone->self_ns += program->now_ns - start_ns - inside_ns;
    return program->now_ns - start_ns;
}

TEST(unmatched_events_spoil_nothing_else)
{
    for (guint32 seed = 0; seed < 200; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) script = g_string_new(NULL);
        struct program program = {random, .script = script};
        uint64_t roots_ns = 0;
        for (int i = 0; i < 10; i++)
            roots_ns += write_zone(&program, 0);
        g_autoptr(recorded_run) run = run_of(script->str, &takes_all);
        const struct zones *zones = &run->timeline.zones;
        for (int i = 0; i < NAMES; i++)
            assert_zone(run, (char[]){(char)('a' + i), 0}, program.zones[i].count, program.zones[i].total_ns,
                        program.zones[i].self_ns);
        assert_int_equal(zone_named(run, "x")->unmatched_begins, program.stray_begins);
        assert_int_equal(zone_named(run, "y")->unmatched_ends, program.stray_ends);
        assert_int_equal(zones->nodes.items[zones->lanes.items->root].total_ns, roots_ns);

        /* A zone's time in frames is its time from the first mark to the last. */
        const struct frames *frames = &zones->lanes.items->frames;
        g_autoptr(recorded_run) framed =
            run_of(script->str, &(struct sample_filter){.from_ns = frames->first_ns, .until_ns = frames->last_ns});
        for (char name[] = "a"; frames->last_ns && *name < 'a' + NAMES; ++*name)
            assert_int_equal(zone_named(run, name)->frame_total_ns.sum, zone_named(framed, name)->total_ns);

        /* However the time is cut in two, the parts add up. */
        uint64_t cut_ns = (uint64_t)g_rand_int_range(random, 1, (gint32)program.now_ns + 2);
        g_autoptr(recorded_run) before = run_of(script->str, &(struct sample_filter){.until_ns = cut_ns});
        g_autoptr(recorded_run) after = run_of(script->str, &(struct sample_filter){.from_ns = cut_ns});
        for (char name[] = "a"; *name < 'a' + NAMES; ++*name) {
            const struct zone *parts[] = {zone_named(before, name), zone_named(after, name)};
            assert_int_equal(parts[0]->total_ns + parts[1]->total_ns, zone_named(run, name)->total_ns);
            assert_int_equal(parts[0]->self_ns + parts[1]->self_ns, zone_named(run, name)->self_ns);
        }
    }
}

TEST(a_queue_is_busy_once_however_its_spans_nest)
{
    g_autoptr(recorded_run) run = run_new();
    struct zone_feed *feed = zones_open(run, &takes_all, NULL);
    uint32_t queue = zones_gpu_queue(feed, TID, "queue");
    uint32_t outer = zones_name(feed, "o", 1);
    uint32_t inner = zones_name(feed, "i", 1);
    for (uint64_t start_ns = 0; start_ns < 1000000; start_ns += 10) {
        zones_add_gpu_span(feed, queue, inner, start_ns + 1, start_ns + 3);
        zones_add_gpu_span(feed, queue, outer, start_ns, start_ns + 6);
    }
    zones_close(feed, 0);
    assert_int_equal(run->timeline.zones.lanes.items->busy_ns, 600000);
}

TEST(a_queues_work_before_the_frames_is_not_theirs)
{
    g_autoptr(recorded_run) run = run_new();
    struct zone_feed *feed = zones_open(run, &takes_all, NULL);
    uint32_t queue = zones_gpu_queue(feed, TID, "queue");
    zones_add_gpu_span(feed, queue, zones_name(feed, "upload", 6), 0, 50);
    zones_add_gpu_span(feed, queue, zones_name(feed, "draw", 4), 1010, 1105);
    play(feed, "|1000 |1050 |1100");
    assert_int_equal(run->timeline.zones.lanes.items->framed_ns, 100);
    assert_int_equal(run->timeline.zones.lanes.items->framed_busy_ns, 90);
}

TEST(gauges_are_weighted_by_time)
{
    struct gauges gauges = {0};
    uint32_t id = gauges_id(&gauges, "level", NULL, NULL);
    gauges_set(&gauges, id, 0, -2.5);
    gauges_set(&gauges, id, 60, NAN);
    gauges_set(&gauges, id, 500, 0.125);
    gauges_set(&gauges, id, 535, 1000);
    gauges_end_file(&gauges, 540);
    const struct gauge *gauge = &gauges.list.items[id];
    assert_true(fabs(gauge_mean(gauge) - (-2.5 * 60 + 0.125 * 35 + 1000 * 5) / 100) < 1e-9);
    assert_true(gauge->min == -2.5 && gauge->max == 1000);
    assert_true(gauge_percentile(gauge, 0.5) == -2.5);
    assert_true(gauge_percentile(gauge, 0.9) == 0.125);
    assert_true(gauge_percentile(gauge, 0.99) == 1000);
    gauges_clear(&gauges);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(recursion_is_counted_once),
                                       cmocka_unit_test(a_time_range_cuts_totals_but_not_durations),
                                       cmocka_unit_test(a_loss_ends_nothing_wrongly),
                                       cmocka_unit_test(the_worst_frame_has_its_part_of_open_zones),
                                       cmocka_unit_test(a_zone_around_a_mark_gives_each_frame_its_part),
                                       cmocka_unit_test(a_queues_work_before_the_frames_is_not_theirs),
                                       cmocka_unit_test(waits_go_to_the_zone_that_is_open),
                                       cmocka_unit_test(only_files_of_one_boot_and_time_share_a_start),
                                       cmocka_unit_test(unmatched_events_spoil_nothing_else),
                                       cmocka_unit_test(a_queue_is_busy_once_however_its_spans_nest),
                                       cmocka_unit_test(gauges_are_weighted_by_time)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
