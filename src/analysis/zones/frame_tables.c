/* How long frames took, what filled the worst, and what they wait for. */
#include "analysis/zones/tables.h"
#include "base/text.h"

static const double GPU_BOUND_SHARE = 0.85;
static const double CPU_BOUND_SHARE = 0.7;
static const uint64_t STUTTER_NS = 4 * NS_PER_MS; /* a smaller excess goes unseen on a 240 Hz screen */

enum bound {
    BOUND_UNKNOWN,
    BOUND_CPU,
    BOUND_GPU,
    BOUND_WAITING,
};

static const char *const bound_names[] = {NULL, "cpu", "gpu", "waiting"};

struct frame_shares {
    struct value running, runnable, gpu; /* of the frames' time */
    enum bound bound;
};

static struct frame_shares judge(const struct zones *zones, const struct zone_lane *lane)
{
    const struct frames *frames = &lane->frames;
    uint64_t all_ns = frames->durations.ns.sum;
    struct frame_shares shares = {0};
    uint64_t off_ns = MIN(frames->off_cpu.runnable_ns + frames->off_cpu.blocked_ns, all_ns);
    if (frames->clocked_ns)
        shares.running = share_value(MIN(frames->cpu_ns, frames->clocked_ns), frames->clocked_ns);
    else if (lane->knows_waits)
        shares.running = share_value(all_ns - off_ns, all_ns);
    else if (lane->has_samples)
        shares.running = share_value(MIN(frames->sampled_ns, all_ns), all_ns);
    if (lane->knows_waits)
        shares.runnable = share_value(frames->off_cpu.runnable_ns, all_ns);
    VEC_EACH(queue, &zones->lanes) {
        if (queue->kind != LANE_GPU || queue->pid != lane->pid)
            continue;
        struct value busy = share_value(queue->framed_busy_ns, queue->framed_ns);
        if (busy.kind != VALUE_NULL && busy.real >= shares.gpu.real)
            shares.gpu = busy;
    }
    if (shares.gpu.real >= GPU_BOUND_SHARE && shares.gpu.real >= shares.running.real)
        shares.bound = BOUND_GPU;
    else if (shares.running.kind != VALUE_NULL)
        shares.bound = shares.running.real >= CPU_BOUND_SHARE ? BOUND_CPU : BOUND_WAITING;
    return shares;
}

static bool has_frames(const struct run *run)
{
    return run->timeline.zones.frame_count;
}

static void fill_frames(struct view *view, struct table *table)
{
    const struct zones *zones = &view->run->timeline.zones;
    ordered_rows rows = {0};
    for (uint32_t id = 0; id < zones->lanes.count; id++)
        if (zones->lanes.items[id].frames.durations.count)
            vec_push(&rows, (struct ordered_row){0, zones->lanes.items[id].frames.durations.count, 0, id});
    ordered_rows_rank(&rows, view, table);
    VEC_EACH(row, &rows) {
        const struct zone_lane *lane = &zones->lanes.items[row->id];
        const struct durations *durations = &lane->frames.durations;
        struct frame_shares shares = judge(zones, lane);
        table_add_row(table, COUNT_VALUE(durations->count), rate_value((double)durations->count, durations->ns.sum),
                      mean_nanoseconds(durations->ns.sum, durations->count), percentile_value(durations, 0.5),
                      percentile_value(durations, 0.99), NANOSECONDS_VALUE(durations->max_ns), shares.running,
                      shares.runnable, shares.gpu, text_value(bound_names[shares.bound]), task_value(lane->tid),
                      text_value(lane->name));
    }
    vec_clear(&rows);
}

const struct table_kind frames_table = {"frames",
                                        "Frames",
                                        (const struct column[]){{"count", "Frames", COLUMN_PLAIN},
                                                                {"per_second", "A second", COLUMN_PLAIN},
                                                                {"mean_ns", "Mean", COLUMN_PLAIN},
                                                                {"p50_ns", "p50", COLUMN_PLAIN},
                                                                {"p99_ns", "p99", COLUMN_PLAIN},
                                                                {"max_ns", "Max", COLUMN_PLAIN},
                                                                {"cpu_share", "On CPU", COLUMN_PLAIN},
                                                                {"runnable_share", "Runnable", COLUMN_OPTIONAL},
                                                                {"gpu_share", "GPU busy", COLUMN_PLAIN},
                                                                {"bound", "Bound by", COLUMN_PLAIN},
                                                                {"tid", "TID", COLUMN_OPTIONAL},
                                                                {"thread", "Thread", COLUMN_PLAIN},
                                                                {0}},
                                        fill_frames,
                                        has_frames,
                                        .is_for_whole_run = true};

static const char *parts_text(struct view *view, const struct slow_frame *frame)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const struct frame_part *part = frame->parts; part < frame->parts + FRAME_PARTS; part++)
        if (part->self_ns > frame->duration_ns / 50)
            g_string_append_printf(text, "%s%s %s", text->len ? ", " : "",
                                   part->name == NO_ID ? "[no zone]"
                                                       : zones_text(&view->run->timeline.zones, part->name),
                                   text_duration(part->self_ns).text);
    return document_text(view->document, "%s", text->str);
}

static void fill_worst_frames(struct view *view, struct table *table)
{
    const struct zones *zones = &view->run->timeline.zones;
    ordered_rows rows = {0};
    for (uint32_t id = 0; id < zones->lanes.count; id++)
        for (size_t i = 0; i < zones->lanes.items[id].frames.worst.count; i++)
            vec_push(&rows, (struct ordered_row){0, zones->lanes.items[id].frames.worst.items[i].duration_ns, i, id});
    struct table uncounted = {0};
    ordered_rows_rank(&rows, view, &uncounted);
    VEC_EACH(row, &rows) {
        const struct zone_lane *lane = &zones->lanes.items[row->id];
        const struct slow_frame *frame = &lane->frames.worst.items[row->tie];
        table_add_row(table, COUNT_VALUE(frame->number), NANOSECONDS_VALUE(frame->start_ns),
                      NANOSECONDS_VALUE(frame->duration_ns),
                      measured(lane->knows_waits, NANOSECONDS_VALUE(frame->off_cpu.runnable_ns)),
                      measured(lane->knows_waits, NANOSECONDS_VALUE(frame->off_cpu.blocked_ns)), task_value(lane->tid),
                      text_value(zones_text(zones, frame->parts[0].name)), NANOSECONDS_VALUE(frame->parts[0].self_ns),
                      text_value(parts_text(view, frame)));
    }
    vec_clear(&rows);
}

const struct table_kind worst_frames_table = {"worst_frames",
                                              "Worst frames",
                                              (const struct column[]){{"frame", "Frame", COLUMN_PLAIN},
                                                                      {"start_ns", "From", COLUMN_PLAIN},
                                                                      {"duration_ns", "Took", COLUMN_PLAIN},
                                                                      {"runnable_ns", "Runnable", COLUMN_OPTIONAL},
                                                                      {"blocked_ns", "Asleep", COLUMN_OPTIONAL},
                                                                      {"tid", NULL, COLUMN_PLAIN},
                                                                      {"zone", NULL, COLUMN_PLAIN},
                                                                      {"zone_ns", NULL, COLUMN_PLAIN},
                                                                      {"filled_by", "Filled by", COLUMN_PLAIN},
                                                                      {0}},
                                              fill_worst_frames,
                                              has_frames,
                                              .is_for_whole_run = true};

static void report_bound(struct view *view, const struct zone_lane *lane)
{
    static const char *const messages[] = {"The trace cannot tell whether frames are bound by the CPU or by waiting",
                                           "Frames are bound by the CPU", "Frames are bound by the GPU",
                                           "Frames are bound by waiting"};
    static const char *const advice[] = {
        "hotlens trace records that with each frame",
        "shorten the zones with most self time; --sample shows what runs in them", "draw less, or simplify the shaders",
        "see where the thread sleeps: on vertical sync, a fence, another thread or I/O"};
    struct frame_shares shares = judge(&view->run->timeline.zones, lane);
    g_autoptr(GString) evidence = g_string_new(NULL);
    if (shares.running.kind != VALUE_NULL)
        g_string_printf(evidence, "the thread runs for %s of their time; ", text_percent(shares.running.real).text);
    if (shares.gpu.kind != VALUE_NULL)
        g_string_append_printf(evidence, "the GPU is busy for %s", text_percent(shares.gpu.real).text);
    else
        g_string_append(evidence, "GPU time was not recorded");
    bool is_crowded = shares.bound == BOUND_WAITING && shares.runnable.real > (1 - shares.running.real) / 2;
    document_add_fact(view->document, "frames_bound", text_value(bound_names[shares.bound]));
    document_add_finding(view->document, "frames_bound", SEVERITY_INFO, messages[shares.bound],
                         document_text(view->document, "%s", evidence->str),
                         is_crowded ? "it waits for a CPU: other threads hold them"
                         : shares.bound == BOUND_WAITING && !lane->knows_waits
                             ? "trace with --sched to see in which zones it sleeps, and whether it waits for a CPU"
                             : advice[shares.bound]);
}

void frames_examine(struct view *view)
{
    const struct zones *zones = &view->run->timeline.zones;
    const struct zone_lane *main_lane = NULL;
    VEC_EACH(lane, &zones->lanes)
        if (lane->frames.durations.count > (main_lane ? main_lane->frames.durations.count : 0))
            main_lane = lane;
    if (!main_lane)
        return;
    report_bound(view, main_lane);

    const struct slow_frame *worst = main_lane->frames.worst.items;
    uint64_t usual_ns = durations_percentile(&main_lane->frames.durations, 0.5);
    if (main_lane->frames.durations.count >= 20 && worst->duration_ns > 3 * usual_ns + STUTTER_NS)
        document_add_finding(
            view->document, "slow_frame", SEVERITY_INFO,
            document_text(view->document, "Frame %s took %s, where most take %s", text_with_commas(worst->number).text,
                          text_duration(worst->duration_ns).text, text_duration(usual_ns).text),
            parts_text(view, worst),
            document_text(view->document,
                          "look at it alone with --time %" G_GUINT64_FORMAT "us,%" G_GUINT64_FORMAT "us",
                          worst->start_ns / 1000, (worst->start_ns + worst->duration_ns) / 1000 + 1));
}
