/* Cuts a thread's time at its frame marks. The work for a mark follows the zones that ran since the last one. */
#include "model/zones_feed.h"

static void moments_add(struct moments *moments, uint64_t value)
{
    moments->sum += value;
    moments->squares += (double)value * (double)value;
}

/* For a zone that began in the frame that ends now. It fills each later frame until its end, which settles them all. */
static void set_frame_base(const struct feed_lane *lane, struct open_zone *open, const struct zone_cell *cell,
                           uint64_t time_ns, bool is_counted)
{
    struct moments own = cell->sums.frame_total_ns;
    struct moments frames = lane->lane.frames.durations.ns;
    if (is_counted) {
        moments_add(&own, open->total_before_ns - cell->marked_total_ns + time_ns - open->start_ns);
        moments_add(&frames, time_ns - lane->mark_ns);
    }
    open->frame_base = (struct moments){own.sum - frames.sum, own.squares - frames.squares};
}

void lane_end_across_frames(const struct feed_lane *lane, const struct open_zone *open, struct zone_cell *cell,
                            uint64_t time_ns)
{
    struct moments frames = lane->lane.frames.durations.ns;
    cell->sums.frame_total_ns =
        (struct moments){open->frame_base.sum + frames.sum, MAX(open->frame_base.squares + frames.squares, 0)};
    cell->marked_total_ns = cell->sums.total_ns - (time_ns - lane->mark_ns);
}

/* Gives the frame its part of the zones that are still open. */
static void add_open_zones(struct zone_feed *feed, struct feed_lane *lane, uint64_t time_ns, bool is_counted)
{
    uint64_t until_ns = window_clamp(&feed->window, time_ns);
    uint64_t busy_ns = lane->lane.busy_ns;
    for (size_t depth = lane->stack.count - 1; depth > 0; depth--) {
        struct open_zone *open = &lane->stack.items[depth];
        struct zone_cell *cell = &feed->cells.items[open->cell];
        uint64_t start_ns = window_clamp(&feed->window, open->start_ns);
        uint64_t self_ns = until_ns - start_ns - (busy_ns - open->busy_before_ns);
        cell->frame_self_ns += self_ns - open->framed_self_ns;
        open->framed_self_ns = self_ns;
        lane_touch_cell(lane, cell, open->cell);
        if (open->start_ns < lane->mark_ns) /* so those outside it have had no time of their own */
            break;
        set_frame_base(lane, open, cell, time_ns, is_counted);
        until_ns = start_ns;
        busy_ns = open->busy_before_ns;
    }
}

static void rank_part(struct slow_frame *frame, struct frame_part part)
{
    for (size_t i = 0; i < FRAME_PARTS; i++) {
        if (part.self_ns > frame->parts[i].self_ns) {
            struct frame_part smaller = frame->parts[i];
            frame->parts[i] = part;
            part = smaller;
        }
    }
}

static void keep_if_slow(const struct zone_feed *feed, struct feed_lane *lane, uint64_t duration_ns)
{
    __auto_type worst = &lane->lane.frames.worst;
    if (worst->count == WORST_FRAMES && duration_ns <= worst->items[WORST_FRAMES - 1].duration_ns)
        return;
    struct slow_frame frame = {lane->marks, lane->mark_ns + feed->window.offset_ns, duration_ns,
                               .off_cpu = lane->frame_off_cpu};
    uint64_t outside_ns = duration_ns;
    VEC_EACH(id, &lane->touched_cells) {
        const struct zone_cell *cell = &feed->cells.items[*id];
        rank_part(&frame, (struct frame_part){cell->name, cell->frame_self_ns});
        outside_ns -= MIN(outside_ns, cell->frame_self_ns);
    }
    rank_part(&frame, (struct frame_part){NO_ID, outside_ns});

    vec_extend_to(worst, MIN(worst->count + 1, WORST_FRAMES));
    size_t i = worst->count - 1;
    for (; i > 0 && worst->items[i - 1].duration_ns < duration_ns; i--)
        worst->items[i] = worst->items[i - 1];
    worst->items[i] = frame;
}

static void add_frame(struct zone_feed *feed, struct feed_lane *lane, uint64_t end_ns)
{
    struct frames *frames = &lane->lane.frames;
    struct slice slice = feed_slice(feed, lane->mark_ns, end_ns, (uint32_t)lane->marks);
    if (!frames->durations.count)
        frames->first_ns = slice.start_ns;
    frames->last_ns = slice.end_ns;
    durations_add(&frames->durations, end_ns - lane->mark_ns);
    off_cpu_add(&frames->off_cpu, lane->frame_off_cpu);
    frames->sampled_ns += lane->frame_sampled_ns;
    if (lane->mark_cpu_ns && lane->next_mark_cpu_ns >= lane->mark_cpu_ns) {
        frames->cpu_ns += lane->next_mark_cpu_ns - lane->mark_cpu_ns;
        frames->clocked_ns += end_ns - lane->mark_ns;
    }
    keep_if_slow(feed, lane, end_ns - lane->mark_ns);
    VEC_EACH(id, &lane->touched_cells) {
        struct zone_cell *cell = &feed->cells.items[*id];
        cell->sums.frame_calls += cell->sums.durations.count - cell->marked_calls;
        moments_add(&cell->sums.frame_total_ns, cell->sums.total_ns - cell->marked_total_ns);
        moments_add(&cell->sums.frame_self_ns, cell->frame_self_ns);
    }
    if (feed->keeps_slices)
        vec_push(&lane->frame_slices, slice);
}

void lane_mark_frame(struct zone_feed *feed, struct feed_lane *lane, uint64_t time_ns)
{
    bool is_in_window = window_clamp(&feed->window, time_ns) == time_ns;
    bool is_counted = lane->is_in_frame && is_in_window;
    add_open_zones(feed, lane, time_ns, is_counted);
    if (is_counted)
        add_frame(feed, lane, time_ns);
    VEC_EACH(id, &lane->touched_cells) {
        struct zone_cell *cell = &feed->cells.items[*id];
        cell->marked_calls = cell->sums.durations.count;
        cell->marked_total_ns = cell->sums.total_ns;
        cell->frame_self_ns = 0;
    }
    lane->touched_cells.count = 0;
    lane->frame_off_cpu = (struct off_cpu_time){0};
    lane->frame_sampled_ns = 0;
    lane->marks++;
    lane->marks_in_window += is_in_window;
    lane->is_in_frame = is_in_window;
    lane->mark_ns = time_ns;
    lane->mark_cpu_ns = lane->next_mark_cpu_ns;
    lane->next_mark_cpu_ns = 0;
}

void zones_add_frame(struct zone_feed *feed, uint32_t lane, uint64_t time_ns, uint64_t cpu_ns)
{
    feed->lanes.items[lane].next_mark_cpu_ns = cpu_ns;
    zones_add_event(feed, lane, time_ns, ZONE_FRAME, 0);
}
