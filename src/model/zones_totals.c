/* Adds a file's lanes to the run's zones, once their names are known and the filter can choose. */
#include "model/zones_feed.h"

uint64_t durations_percentile(const struct durations *durations, double share)
{
    uint64_t estimate_ns = histogram_percentile(&durations->histogram, share);
    return CLAMP(estimate_ns, durations->min_ns, durations->max_ns);
}

struct per_frame zone_per_frame(const struct zones *zones, const struct zone *zone)
{
    /* A lane without marks has also the work before the first one, so it has a frame for each mark. */
    double frames = (double)zones->frame_count;
    double marks = (double)zones->frame_marks;
    return (struct per_frame){(double)zone->frame_calls / frames + (double)zone->unframed_calls / marks,
                              (double)zone->frame_total_ns.sum / frames + (double)zone->unframed_total_ns / marks,
                              (double)zone->frame_self_ns.sum / frames + (double)zone->unframed_self_ns / marks};
}

static void moments_merge(struct moments *sum, struct moments other)
{
    sum->sum += other.sum;
    sum->squares += other.squares;
}

static void durations_merge(struct durations *sum, const struct durations *other)
{
    if (!other->count)
        return;
    sum->min_ns = sum->count ? MIN(sum->min_ns, other->min_ns) : other->min_ns;
    sum->max_ns = MAX(sum->max_ns, other->max_ns);
    sum->count += other->count;
    moments_merge(&sum->ns, other->ns);
    histogram_merge(&sum->histogram, &other->histogram);
}

static void add_cell(struct zones *zones, const struct zone_lane *lane, const struct zone_cell *cell)
{
    const struct zone *sums = &cell->sums;
    if (!sums->durations.count && !sums->unmatched_begins && !sums->unmatched_ends)
        return;
    uint32_t id = id_map_intern(&zones->zone_ids, cell->name, lane->kind, zones->list.count);
    if (id == zones->list.count)
        vec_push(&zones->list, (struct zone){cell->name, .kind = lane->kind});
    struct zone *zone = &zones->list.items[id];
    durations_merge(&zone->durations, &sums->durations);
    zone->total_ns += sums->total_ns;
    zone->self_ns += sums->self_ns;
    zone->unmatched_begins += sums->unmatched_begins;
    zone->unmatched_ends += sums->unmatched_ends;
    zone->frame_calls += sums->frame_calls;
    moments_merge(&zone->frame_total_ns, sums->frame_total_ns);
    moments_merge(&zone->frame_self_ns, sums->frame_self_ns);
    if (!lane->frames.durations.count) {
        zone->unframed_calls += sums->durations.count;
        zone->unframed_total_ns += sums->total_ns;
        zone->unframed_self_ns += sums->self_ns;
    }
}

static void add_value(struct zones *zones, const struct zone_value *value)
{
    uint32_t id = id_map_intern(&zones->value_ids, value->name, 0, zones->values.count);
    if (id == zones->values.count)
        vec_push(&zones->values, (struct zone_value){value->name, .min = value->min, .max = value->max});
    struct zone_value *sum = &zones->values.items[id];
    *sum = (struct zone_value){value->name, sum->count + value->count, sum->total + value->total,
                               MIN(sum->min, value->min), MAX(sum->max, value->max)};
}

/* A node whose zone never ended is left out, and its children move up. `kept` gets each node's place in the tree. */
static void add_tree(struct zone_feed *feed, struct feed_lane *lane, uint32_t *kept)
{
    struct zones *zones = feed->zones;
    uint32_t lane_id = (uint32_t)zones->lanes.count;
    if (!zones->tree.nodes.count)
        zones->tree = path_tree_rooted();
    lane->lane.root = path_tree_child(&zones->tree, 0, lane_id);
    VEC_EACH(id, &lane->nodes) {
        const struct feed_node *node = &feed->nodes.items[*id];
        kept[*id] = node->parent == NO_ID ? lane->lane.root
                    : node->count
                        ? path_tree_child(&zones->tree, kept[node->parent], feed->cells.items[node->cell].name)
                        : kept[node->parent];
        vec_extend_to(&zones->nodes, zones->tree.nodes.count);
        struct zone_node *sum = &zones->nodes.items[kept[*id]];
        sum->lane = lane_id;
        sum->count += node->count;
        sum->self_ns += node->self_ns;
        sum->total_ns += node->self_ns;
        off_cpu_add(&sum->off_cpu, node->off_cpu);
    }
    for (size_t i = zones->nodes.count - 1; i > lane->lane.root; i--)
        zones->nodes.items[zones->tree.nodes.items[i].parent].total_ns += zones->nodes.items[i].total_ns;
}

static int compare_ends(const void *left, const void *right)
{
    const struct slice *a = left;
    const struct slice *b = right;
    return a->end_ns != b->end_ns ? COMPARE(a->end_ns, b->end_ns) : COMPARE(b->depth, a->depth);
}

/* A thread's slices nest, and each comes after those inside it. */
static void set_nested_depths(struct feed_lane *lane)
{
    VEC(uint64_t) starts = {0};
    for (size_t i = lane->slices.count; i-- > 0;) {
        struct slice *slice = &lane->slices.items[i];
        while (starts.count && slice->end_ns <= starts.items[starts.count - 1])
            starts.count--;
        slice->depth = (uint32_t)starts.count;
        vec_push(&starts, slice->start_ns);
    }
    vec_clear(&starts);
}

static void add_tracks(struct tracks *tracks, struct feed_lane *lane)
{
    static const enum track_kind kinds[] = {
        [LANE_THREAD] = TRACK_ZONES, [LANE_ASYNC] = TRACK_ASYNC_ZONES, [LANE_GPU] = TRACK_GPU_ZONES};
    const struct zone_lane *about = &lane->lane;
    if (about->kind == LANE_THREAD) {
        set_nested_depths(lane);
    } else {
        slices_stack(lane->slices.items, lane->slices.count);
        vec_sort(&lane->slices, compare_ends);
    }
    __typeof__(&lane->slices) lists[] = {&lane->frame_slices, &lane->slices};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        if (!lists[i]->count)
            continue;
        tracks_add(tracks, (struct track){i ? kinds[about->kind] : TRACK_FRAMES,
                                          -1,
                                          about->pid,
                                          about->tid,
                                          about->kind == LANE_ASYNC ? about->process : about->name,
                                          {lists[i]->items, lists[i]->count, lists[i]->capacity}});
        memset(lists[i], 0, sizeof *lists[i]);
    }
}

static void add_lane(struct zone_feed *feed, struct feed_lane *lane, uint32_t *kept)
{
    struct zones *zones = feed->zones;
    struct zone_lane *about = &lane->lane;
    if (about->kind == LANE_THREAD) {
        lane->open_at_end += lane_open_count(feed, lane);
        lane_abandon_above(feed, lane, 0);
        add_tree(feed, lane, kept);
    }
    VEC_EACH(cell, &lane->cells)
        add_cell(zones, about, &feed->cells.items[*cell]);
    VEC_EACH(value, &lane->values)
        add_value(zones, value);
    add_tracks(&feed->run->timeline.tracks, lane);
    zones->frame_count += about->frames.durations.count;
    zones->frame_marks += lane->marks_in_window;
    zones->open_at_end += lane->open_at_end;
    zones->cut_by_loss += lane->cut_by_loss;

    struct slice life = feed_slice(feed, about->first_ns, about->last_ns, 0);
    about->first_ns = life.start_ns;
    about->last_ns = life.end_ns;
    about->knows_waits = lane->joined && zones->join->has_schedule;
    vec_push(&zones->lanes, *about);
    about->frames = (struct frames){0};
}

void feed_add_totals(struct zone_feed *feed)
{
    g_autofree uint32_t *kept = g_new0(uint32_t, feed->nodes.count + 1);
    VEC_EACH(lane, &feed->lanes)
        lane_settle_spans(feed, lane, 0);
    VEC_EACH(lane, &feed->lanes) {
        struct zone_lane *about = &lane->lane;
        about->process = feed_process_name(feed, about->pid);
        if (!about->name && about->kind == LANE_THREAD && about->pid == about->tid)
            about->name = about->process;
        if (filter_takes_thread(feed->filter, about->pid, about->process ? about->process : "", about->tid,
                                about->name ? about->name : ""))
            add_lane(feed, lane, kept);
    }
    VEC_EACH(samples, &feed->samples) {
        samples->node = kept[samples->node];
        if (samples->node)
            vec_push(&feed->zones->samples, *samples);
    }
}
