/* Opens and closes a feed, and keeps its names and lanes. */
#include "model/zones_feed.h"

#include <math.h>

static struct zone_feed *feed_new(struct run *run, const struct sample_filter *filter, uint64_t offset_ns)
{
    struct timeline *timeline = &run->timeline;
    struct zone_feed *feed = g_new(struct zone_feed, 1);
    *feed = (struct zone_feed){.run = run,
                               .zones = &timeline->zones,
                               .filter = filter,
                               .window = {filter->from_ns, filter->until_ns, offset_ns},
                               .keeps_slices = timeline->tracks.are_wanted,
                               .text = g_string_new(NULL),
                               .process_names = g_hash_table_new(NULL, NULL)};
    timeline->zones.was_read = true;
    timeline->gauges.window = feed->window;
    timeline->gauges.keeps_readings = feed->keeps_slices;
    return feed;
}

struct zone_feed *zones_open(struct run *run, const struct sample_filter *filter, const struct clock_anchor *anchor)
{
    const struct overlay *overlay = &run->timeline.overlay;
    bool is_joined = timeline_shares_clock(&run->timeline, anchor);
    if (anchor && !is_joined)
        timeline_begin_overlay(&run->timeline, *anchor, run->duration_ns);
    struct zone_feed *feed = feed_new(run, filter, anchor ? overlay->offset_ns : run->duration_ns);
    feed->is_joined = is_joined;
    if (anchor) {
        feed->is_overlaid = true;
        feed->start_ns = overlay->anchor.start_ns;
        feed->late_ns = MAX(anchor->start_ns, feed->start_ns) - feed->start_ns;
    }
    return feed;
}

struct zone_feed *zones_open_in_schedule(struct run *run, const struct sample_filter *filter)
{
    struct zone_feed *feed = feed_new(run, filter, 0);
    feed->is_joined = feed->is_in_schedule = true;
    return feed;
}

uint64_t zones_start_ns(const struct zone_feed *feed)
{
    return feed->start_ns;
}

uint32_t zones_name(struct zone_feed *feed, const char *text, size_t length)
{
    g_string_append_len(g_string_truncate(feed->text, 0), text, (gssize)length);
    return string_pool_id(&feed->zones->names, feed->text->str);
}

static uint32_t add_lane(struct zone_feed *feed, enum lane_kind kind, int32_t pid, int32_t key)
{
    struct feed_lane lane = {.lane = {.kind = kind, .pid = pid, .tid = kind == LANE_THREAD ? key : -1}};
    if (kind == LANE_THREAD) {
        vec_push(&lane.stack, (struct open_zone){.node = (uint32_t)feed->nodes.count, .cell = NO_ID});
        vec_push(&lane.nodes, (uint32_t)feed->nodes.count);
        vec_push(&feed->nodes, (struct feed_node){.parent = NO_ID, .cell = NO_ID});
        lane.joined = feed->is_joined ? join_thread(feed->zones, key, feed->is_in_schedule) : NULL;
    }
    vec_push(&feed->lanes, lane);
    return (uint32_t)feed->lanes.count - 1;
}

uint32_t feed_lane_id(struct zone_feed *feed, enum lane_kind kind, int32_t pid, int32_t key)
{
    uint32_t id = id_map_intern(&feed->lane_ids, id_pair((uint32_t)pid, (uint32_t)key), kind, feed->lanes.count);
    return id < feed->lanes.count ? id : add_lane(feed, kind, pid, key);
}

uint32_t zones_new_thread(struct zone_feed *feed, int32_t pid, int32_t tid)
{
    return add_lane(feed, LANE_THREAD, pid, tid);
}

uint32_t zones_thread(struct zone_feed *feed, int32_t pid, int32_t tid)
{
    return feed_lane_id(feed, LANE_THREAD, pid, tid);
}

uint32_t zones_gpu_queue(struct zone_feed *feed, int32_t pid, const char *name)
{
    uint32_t lane = feed_lane_id(feed, LANE_GPU, pid, (int32_t)string_pool_id(&feed->zones->names, name));
    zones_name_thread(feed, lane, name);
    return lane;
}

void zones_name_thread(struct zone_feed *feed, uint32_t lane, const char *name)
{
    feed->lanes.items[lane].lane.name = string_pool_intern(&feed->zones->names, name);
}

void zones_name_process(struct zone_feed *feed, int32_t pid, const char *name)
{
    g_hash_table_insert(feed->process_names, GINT_TO_POINTER(pid),
                        (char *)string_pool_intern(&feed->zones->names, name));
}

const char *feed_process_name(const struct zone_feed *feed, int32_t pid)
{
    return g_hash_table_lookup(feed->process_names, GINT_TO_POINTER(pid));
}

bool zones_takes_process(const struct zone_feed *feed, int32_t pid)
{
    const char *name = feed_process_name(feed, pid);
    return filter_takes_thread(&(struct sample_filter){.processes = feed->filter->processes}, pid, name ? name : "", 0,
                               "");
}

uint32_t feed_cell_id(struct zone_feed *feed, uint32_t lane, uint32_t name)
{
    uint32_t id = id_map_intern(&feed->cell_ids, name, lane, feed->cells.count);
    if (id == feed->cells.count) {
        vec_push(&feed->cells, (struct zone_cell){.name = name});
        vec_push(&feed->lanes.items[lane].cells, id);
    }
    return id;
}

void feed_note_times(struct zone_feed *feed, struct feed_lane *lane, uint64_t first_ns, uint64_t last_ns)
{
    lane->lane.first_ns = lane->has_events ? MIN(lane->lane.first_ns, first_ns) : first_ns;
    lane->lane.last_ns = MAX(lane->lane.last_ns, last_ns);
    lane->has_events = true;
    feed->last_ns = MAX(feed->last_ns, last_ns);
}

void zones_add_value(struct zone_feed *feed, uint32_t lane, uint32_t name, uint64_t time_ns, double amount)
{
    feed->zones->events++;
    if (!isfinite(amount) || !window_meets(&feed->window, time_ns, time_ns))
        return;
    __auto_type values = &feed->lanes.items[lane].values;
    uint32_t id = id_map_intern(&feed->value_ids, name, lane, values->count);
    if (id == values->count)
        vec_push(values, (struct zone_value){.name = name, .min = amount, .max = amount});
    struct zone_value *value = &values->items[id];
    *value = (struct zone_value){name, value->count + 1, value->total + amount, MIN(value->min, amount),
                                 MAX(value->max, amount)};
}

static void lane_clear(struct feed_lane *lane)
{
    histogram_clear(&lane->lane.frames.durations.histogram);
    vec_clear(&lane->lane.frames.worst);
    vec_clear(&lane->stack);
    vec_clear(&lane->cells);
    vec_clear(&lane->nodes);
    vec_clear(&lane->values);
    vec_clear(&lane->slices);
    vec_clear(&lane->frame_slices);
    vec_clear(&lane->touched_cells);
    vec_clear(&lane->spans);
}

static void feed_free(struct zone_feed *feed)
{
    VEC_EACH(lane, &feed->lanes)
        lane_clear(lane);
    VEC_EACH(cell, &feed->cells)
        histogram_clear(&cell->sums.durations.histogram);
    vec_clear(&feed->lanes);
    vec_clear(&feed->cells);
    vec_clear(&feed->nodes);
    vec_clear(&feed->samples);
    id_map_clear(&feed->lane_ids);
    id_map_clear(&feed->cell_ids);
    id_map_clear(&feed->node_ids);
    id_map_clear(&feed->value_ids);
    id_map_clear(&feed->sample_ids);
    g_hash_table_unref(feed->process_names);
    g_string_free(feed->text, true);
    g_free(feed);
}

void zones_close(struct zone_feed *feed, uint64_t end_ns)
{
    struct run *run = feed->run;
    struct timeline *timeline = &run->timeline;
    feed_end_asyncs(feed);
    feed_add_totals(feed);
    end_ns = MAX(end_ns, feed->last_ns);
    gauges_end_file(&timeline->gauges, end_ns);

    uint64_t length_ns = window_clamp(&feed->window, end_ns) - window_clamp(&feed->window, MIN(feed->late_ns, end_ns));
    length_ns = feed->lanes.count ? length_ns : 0;
    if (feed->is_overlaid) {
        length_ns -= MIN(length_ns, timeline->overlay.zones_length_ns);
        timeline->overlay.zones_length_ns += length_ns;
        timeline->overlay.has_zones = true;
        timeline_extend_overlay(timeline, end_ns);
    }
    feed->zones->length_ns += length_ns;
    if (!feed->is_in_schedule)
        run->duration_ns = MAX(run->duration_ns, feed->window.offset_ns + end_ns);
    feed_free(feed);
}

void zones_clear(struct zones *zones)
{
    VEC_EACH(zone, &zones->list)
        histogram_clear(&zone->durations.histogram);
    VEC_EACH(lane, &zones->lanes) {
        histogram_clear(&lane->frames.durations.histogram);
        vec_clear(&lane->frames.worst);
    }
    string_pool_clear(&zones->names);
    vec_clear(&zones->list);
    vec_clear(&zones->lanes);
    path_tree_clear(&zones->tree);
    vec_clear(&zones->nodes);
    vec_clear(&zones->values);
    vec_clear(&zones->samples);
    id_map_clear(&zones->zone_ids);
    id_map_clear(&zones->value_ids);
    zones_drop_kept(zones);
}
