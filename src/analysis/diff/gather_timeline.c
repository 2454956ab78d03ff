/* The figures of zones, frames, gauges and schedules. */
#include "analysis/diff/comparison.h"
#include "base/clock.h"
#include "model/schedule.h"

/* One preemption can add this much to any stretch of time. */
static const double DISTURBANCE_NS = NS_PER_MS;

static struct measure time_measure(enum subject subject, const char *event, bool is_main)
{
    return (struct measure){subject, event, VALUE_NANOSECONDS, .jitter = DISTURBANCE_NS, .is_main = is_main};
}

/* Of many stretches, each of which may have been disturbed. */
static struct measure mean_measure(enum subject subject, const char *event, bool is_main, double count)
{
    struct measure measure = time_measure(subject, event, is_main);
    measure.jitter /= MAX(count, 1);
    measure.is_level = true;
    return measure;
}

/* Threads are told apart by name, since their numbers change with every run. */
static void gather_by_thread(struct gatherer *gatherer, struct measure measure, enum thread_state state)
{
    const struct schedule *schedule = gatherer->view.run->schedule;
    double total = 0;
    VEC_EACH(thread, &schedule->threads)
        total += thread->is_chosen ? (double)(state ? thread->state_ns[state] : thread->switches) : 0;
    /* Around a command, the whole machine's total is mostly that of other programs. */
    struct measure sum = measure;
    sum.is_main &= !gatherer->view.run->facts.has_exit_status || schedule->is_partial || schedule->chooses_threads;
    gather_total(gatherer, sum, (struct reading){.grain = 1}, total);
    measure.subject = SUBJECT_THREAD;
    uint32_t id = gather_measure(gatherer, measure, (struct reading){.whole = total, .grain = 1});
    VEC_EACH(thread, &schedule->threads)
        if (thread->is_chosen)
            gather_value(gatherer, id, thread->name ? thread->name : UNKNOWN_FUNCTION_NAME,
                         (double)(state ? thread->state_ns[state] : thread->switches));
}

static void gather_schedule(struct gatherer *gatherer)
{
    static const char *const waits[THREAD_STATE_COUNT] = {
        [THREAD_RUNNABLE] = "runnable_ns", [THREAD_SLEEPING] = "sleeping_ns", [THREAD_BLOCKED] = "blocked_ns"};
    const struct schedule *schedule = gatherer->view.run->schedule;
    if (!schedule_has(schedule, SCHED_EVENT_SWITCH))
        return;
    gather_by_thread(gatherer, time_measure(SUBJECT_TOTAL, "run_ns", true), THREAD_RUNNING);
    for (enum thread_state state = THREAD_RUNNABLE; state <= THREAD_BLOCKED; state++) {
        struct measure measure = time_measure(SUBJECT_TOTAL, waits[state], false);
        measure.steadiness = ERRATIC;
        measure.sense = state == THREAD_SLEEPING ? MORE_IS_NEITHER : MORE_IS_WORSE; /* an idle worker sleeps too */
        gather_by_thread(gatherer, measure, state);
    }
    gather_by_thread(gatherer,
                     (struct measure){SUBJECT_TOTAL, "switches", VALUE_COUNT, .steadiness = ERRATIC, .jitter = 10},
                     THREAD_UNKNOWN);
    struct lengths latency = {0};
    VEC_EACH(thread, &schedule->threads) {
        latency.count += thread->is_chosen ? thread->latency.count : 0;
        latency.total_ns += thread->is_chosen ? thread->latency.total_ns : 0;
    }
    struct measure measure = mean_measure(SUBJECT_METRIC, "wakeup_latency_ns", false, (double)latency.count);
    measure.steadiness = ERRATIC;
    if (latency.count)
        gather_total(gatherer, measure, (struct reading){0}, (double)latency.total_ns / (double)latency.count);
}

static void gather_frames(struct gatherer *gatherer, const struct zones *zones)
{
    const struct durations *most = NULL;
    double sum_ns = 0;
    VEC_EACH(lane, &zones->lanes) {
        sum_ns += (double)lane->frames.durations.ns.sum;
        most = most && most->count >= lane->frames.durations.count ? most : &lane->frames.durations;
    }
    double count = gatherer->figures->frames = (double)zones->frame_count;
    if (!most || count == 0)
        return;
    gather_total(gatherer, mean_measure(SUBJECT_TOTAL, "frame_ns", true, count), (struct reading){0}, sum_ns / count);
    struct measure slowest = mean_measure(SUBJECT_METRIC, "frame_p99_ns", false, count / 100);
    slowest.steadiness = ERRATIC;
    double slowest_ns = (double)durations_percentile(most, 0.99);
    gather_total(gatherer, slowest, (struct reading){.grain = slowest_ns / 100}, slowest_ns);
}

static void add_zone(struct gatherer *gatherer, uint32_t measure, const struct zone *zone, double value)
{
    static const char *const lanes[LANE_KIND_COUNT] = {[LANE_ASYNC] = "[async]", [LANE_GPU] = "[gpu]"};
    struct string_pool *names = &gatherer->comparison->names;
    const char *name = zones_text(&gatherer->view.run->timeline.zones, zone->name);
    if (value > 0)
        vec_push(&gatherer->figures->entries, (struct entry){measure, string_pool_id(names, name),
                                                             string_pool_id(names, lanes[zone->kind]), .value = value});
}

/* With frames, what lies outside them, such as loading, is kept apart. */
static struct per_frame zone_sums(const struct zones *zones, const struct zone *zone)
{
    if (!zones->frame_count)
        return (struct per_frame){(double)zone->durations.count, (double)zone->total_ns, (double)zone->self_ns};
    struct per_frame each = zone_per_frame(zones, zone);
    double frames = (double)zones->frame_count;
    return (struct per_frame){each.calls * frames, each.total_ns * frames, each.self_ns * frames};
}

static void gather_zones(struct gatherer *gatherer, const struct zones *zones)
{
    double whole = 0;
    VEC_EACH(zone, &zones->list)
        whole += zone->kind == LANE_THREAD ? zone_sums(zones, zone).self_ns : 0;
    gather_total(gatherer, time_measure(SUBJECT_TOTAL, "in_zones_ns", !zones->frame_count), (struct reading){0}, whole);
    uint32_t total = gather_measure(gatherer, time_measure(SUBJECT_ZONE, "total_ns", true), (struct reading){0});
    uint32_t self =
        gather_measure(gatherer, time_measure(SUBJECT_ZONE, "self_ns", true), (struct reading){.whole = whole});
    uint32_t calls = gather_measure(gatherer, (struct measure){SUBJECT_ZONE, "count", .unit = VALUE_COUNT},
                                    (struct reading){.grain = 1});
    uint32_t outside =
        gather_measure(gatherer, mean_measure(SUBJECT_ZONE, "outside_frames_ns", false, 1), (struct reading){0});
    VEC_EACH(zone, &zones->list) {
        struct per_frame sums = zone_sums(zones, zone);
        add_zone(gatherer, total, zone, sums.total_ns);
        add_zone(gatherer, self, zone, zone->kind == LANE_THREAD ? sums.self_ns : 0);
        add_zone(gatherer, calls, zone, sums.calls);
        if (zones->frame_count)
            add_zone(gatherer, outside, zone,
                     (double)zone->total_ns - (double)zone->frame_total_ns.sum - (double)zone->unframed_total_ns);
    }
}

/* Those of one name, from several devices or processes, add up. The busy CPUs only repeat CPU and wall time. */
static void gather_gauges(struct gatherer *gatherer, const struct timeline *timeline)
{
    struct measure measure = {SUBJECT_GAUGE, "sum", VALUE_REAL, .sense = MORE_IS_NEITHER};
    uint32_t id = timeline->zones.values.count ? gather_measure(gatherer, measure, (struct reading){0}) : NO_ID;
    VEC_EACH(value, &timeline->zones.values)
        gather_value(gatherer, id, zones_text(&timeline->zones, value->name), value->total);
    measure.event = "mean";
    measure.is_level = true;
    id = NO_ID;
    VEC_EACH(gauge, &timeline->gauges.list) {
        if (!gauge->count || strcmp(gauge->name, BUSY_CPUS_GAUGE) == 0)
            continue;
        id = id == NO_ID ? gather_measure(gatherer, measure, (struct reading){0}) : id;
        gather_value(gatherer, id, gauge->name, gauge_mean(gauge));
    }
}

void gather_timeline(struct gatherer *gatherer)
{
    const struct timeline *timeline = &gatherer->view.run->timeline;
    gather_frames(gatherer, &timeline->zones);
    if (timeline->zones.list.count)
        gather_zones(gatherer, &timeline->zones);
    gather_gauges(gatherer, timeline);
    gather_schedule(gatherer);
}
