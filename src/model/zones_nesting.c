/* Pairs a thread's begins and ends. Every event passes through here. */
#include "model/zones_feed.h"

static __attribute__((noinline)) uint32_t add_node(struct zone_feed *feed, uint32_t lane, uint32_t parent,
                                                   uint32_t name)
{
    uint32_t id = id_map_intern(&feed->node_ids, id_pair(parent, name), 0, feed->nodes.count);
    uint32_t cell = feed_cell_id(feed, lane, name);
    vec_push(&feed->nodes, (struct feed_node){.parent = parent, .cell = cell});
    vec_push(&feed->lanes.items[lane].nodes, id);
    return id;
}

static inline void begin_zone(struct zone_feed *feed, struct feed_lane *lane, uint32_t lane_id, uint64_t time_ns,
                              uint32_t name)
{
    uint32_t parent = lane->stack.items[lane->stack.count - 1].node;
    uint32_t node = id_map_get(&feed->node_ids, id_pair(parent, name), 0);
    if (G_UNLIKELY(node == NO_ID))
        node = add_node(feed, lane_id, parent, name);
    uint32_t cell_id = feed->nodes.items[node].cell;
    struct zone_cell *cell = &feed->cells.items[cell_id];
    cell->open_count++;
    vec_push(&lane->stack,
             (struct open_zone){node, cell_id, time_ns, cell->sums.total_ns, .busy_before_ns = lane->lane.busy_ns});
}

static inline void end_innermost(struct zone_feed *feed, struct feed_lane *lane, const struct time_window *window,
                                 uint64_t time_ns)
{
    const struct open_zone *open = &lane->stack.items[--lane->stack.count];
    struct zone_cell *cell = &feed->cells.items[open->cell];
    cell->open_count--;
    if (!window_meets(window, open->start_ns, time_ns))
        return;
    uint64_t length_ns = MIN(time_ns, window_end(window)) - MAX(open->start_ns, window->from_ns);
    uint64_t self_ns = length_ns - (lane->lane.busy_ns - open->busy_before_ns);
    lane->lane.busy_ns = open->busy_before_ns + length_ns;
    cell->sums.total_ns = open->total_before_ns + length_ns;
    cell->sums.self_ns += self_ns;
    cell->frame_self_ns += self_ns - open->framed_self_ns;
    lane_touch_cell(lane, cell, open->cell);
    if (G_UNLIKELY(open->start_ns < lane->mark_ns))
        lane_end_across_frames(lane, open, cell, time_ns);
    durations_add(&cell->sums.durations, time_ns - open->start_ns);

    struct feed_node *node = &feed->nodes.items[open->node];
    node->count++;
    node->self_ns += self_ns;
    off_cpu_add(&node->off_cpu, open->off_cpu);
    if (G_UNLIKELY(feed->keeps_slices))
        vec_push(&lane->slices, feed_slice(feed, open->start_ns, time_ns, cell->name));
}

size_t lane_open_count(const struct zone_feed *feed, const struct feed_lane *lane)
{
    size_t count = 0;
    for (size_t i = 1; i < lane->stack.count; i++)
        count += lane->stack.items[i].start_ns < window_end(&feed->window);
    return count;
}

void lane_abandon_above(struct zone_feed *feed, struct feed_lane *lane, size_t depth)
{
    while (lane->stack.count > depth + 1) {
        struct open_zone *open = &lane->stack.items[--lane->stack.count];
        struct zone_cell *cell = &feed->cells.items[open->cell];
        cell->open_count--;
        cell->sums.unmatched_begins += open->start_ns < window_end(&feed->window);
        off_cpu_add(&open[-1].off_cpu, open->off_cpu);
        open[-1].framed_self_ns += open->framed_self_ns;
    }
}

/* For an end that is not the innermost zone's. Returns whether its zone is innermost now. */
static __attribute__((noinline)) bool unwind_to(struct zone_feed *feed, uint32_t lane_id, uint64_t time_ns,
                                                uint32_t name)
{
    struct feed_lane *lane = &feed->lanes.items[lane_id];
    if (name == NO_ID)
        name = string_pool_id(&feed->zones->names, UNNAMED_ZONE);
    uint32_t cell = feed_cell_id(feed, lane_id, name);
    if (!feed->cells.items[cell].open_count) {
        bool is_counted = window_meets(&feed->window, time_ns, time_ns);
        feed->cells.items[cell].sums.unmatched_ends += is_counted;
        lane->cut_by_loss += is_counted && lane->has_lost;
        return false;
    }
    size_t depth = lane->stack.count - 1;
    while (lane->stack.items[depth].cell != cell)
        depth--;
    lane_abandon_above(feed, lane, depth);
    return true;
}

void zones_add_events(struct zone_feed *feed, uint32_t lane_id, const uint64_t *times_ns, const uint32_t *codes,
                      size_t count)
{
    if (!count)
        return;
    struct feed_lane *lane = &feed->lanes.items[lane_id];
    const struct time_window window = feed->window;
    uint64_t time_ns = lane->lane.last_ns;
    uint64_t first_ns = MAX(time_ns, times_ns[0]);
    uint64_t next_joined_ns = lane->joined ? 0 : UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        time_ns = MAX(time_ns, times_ns[i]);
        if (G_UNLIKELY(time_ns > next_joined_ns))
            next_joined_ns = lane_catch_up(feed, lane, time_ns);
        uint32_t kind = codes[i] & ((1U << ZONE_KIND_BITS) - 1);
        uint32_t name = codes[i] >> ZONE_KIND_BITS;
        if (kind == ZONE_BEGIN) {
            begin_zone(feed, lane, lane_id, time_ns, name);
        } else if (G_UNLIKELY(kind == ZONE_FRAME)) {
            lane_mark_frame(feed, lane, time_ns);
        } else {
            uint32_t cell = lane->stack.items[lane->stack.count - 1].cell;
            bool is_innermost = cell != NO_ID && (kind == ZONE_END_INNERMOST || feed->cells.items[cell].name == name);
            if (G_LIKELY(is_innermost) || unwind_to(feed, lane_id, time_ns, kind == ZONE_END ? name : NO_ID))
                end_innermost(feed, lane, &window, time_ns);
        }
    }
    feed->zones->events += count;
    feed_note_times(feed, lane, first_ns, time_ns);
}

void zones_lose(struct zone_feed *feed, uint32_t lane_id, uint64_t count)
{
    feed->zones->dropped_events += count;
    if (lane_id == NO_ID || feed->lanes.items[lane_id].lane.kind != LANE_THREAD)
        return;
    feed->zones->dropped_for_room += count;
    struct feed_lane *lane = &feed->lanes.items[lane_id];
    lane->cut_by_loss += lane_open_count(feed, lane);
    lane_abandon_above(feed, lane, 0);
    lane->has_lost = true;
    lane->is_in_frame = false;
}
