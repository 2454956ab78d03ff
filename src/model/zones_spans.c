/* Spans that belong to no thread's stack: asynchronous ones, and those of GPU queues. */
#include "model/zones_feed.h"

enum {
    PENDING_SPANS = 1 << 16 /* a queue's busy time is exact unless a span comes half as many late */
};

static void add_span(struct zone_feed *feed, uint32_t lane_id, uint32_t name, uint64_t start_ns, uint64_t end_ns)
{
    struct feed_lane *lane = &feed->lanes.items[lane_id];
    feed_note_times(feed, lane, start_ns, end_ns);
    if (!window_meets(&feed->window, start_ns, end_ns))
        return;
    uint32_t cell = feed_cell_id(feed, lane_id, name);
    struct zone *sums = &feed->cells.items[cell].sums;
    struct slice slice = feed_slice(feed, start_ns, end_ns, name);
    durations_add(&sums->durations, end_ns - start_ns);
    sums->self_ns = sums->total_ns += slice.end_ns - slice.start_ns;
    if (feed->keeps_slices)
        vec_push(&lane->slices, slice);
    if (lane->lane.kind == LANE_GPU)
        vec_push(&lane->spans, (struct interval){slice.start_ns, slice.end_ns});
    if (lane->spans.count == PENDING_SPANS)
        lane_settle_spans(feed, lane, PENDING_SPANS / 2);
}

static int compare_intervals(const void *left, const void *right)
{
    return COMPARE(((const struct interval *)left)->start_ns, ((const struct interval *)right)->start_ns);
}

/* From the start of a process's first frame to the end of its latest. */
static struct interval framed_interval(const struct zone_feed *feed, int32_t pid)
{
    struct interval framed = {UINT64_MAX, 0};
    VEC_EACH(lane, &feed->lanes) {
        const struct frames *frames = &lane->lane.frames;
        if (frames->durations.count && lane->lane.pid == pid)
            framed = (struct interval){MIN(framed.start_ns, frames->first_ns), MAX(framed.end_ns, frames->last_ns)};
    }
    return (struct interval){MIN(framed.start_ns, framed.end_ns), framed.end_ns};
}

void lane_settle_spans(const struct zone_feed *feed, struct feed_lane *lane, size_t kept)
{
    if (!lane->spans.count)
        return;
    vec_sort(&lane->spans, compare_intervals);
    struct interval *spans = lane->spans.items;
    size_t settled = lane->spans.count - kept;
    struct interval framed = framed_interval(feed, lane->lane.pid);
    lane->lane.framed_ns = framed.end_ns - framed.start_ns;
    for (size_t i = 0; i < settled; i++) {
        if (spans[i].end_ns > lane->busy_until_ns) {
            uint64_t start_ns = MAX(spans[i].start_ns, lane->busy_until_ns);
            lane->lane.busy_ns += spans[i].end_ns - start_ns;
            lane->lane.framed_busy_ns += CLAMP(spans[i].end_ns, framed.start_ns, framed.end_ns) -
                                         CLAMP(start_ns, framed.start_ns, framed.end_ns);
            lane->busy_until_ns = spans[i].end_ns;
        }
    }
    memmove(spans, spans + settled, kept * sizeof *spans);
    lane->spans.count = kept;
}

void zones_add_gpu_span(struct zone_feed *feed, uint32_t lane, uint32_t name, uint64_t start_ns, uint64_t end_ns)
{
    feed->zones->events += 2;
    add_span(feed, lane, name, start_ns, MAX(start_ns, end_ns));
}

/* The events of one key that have no partner yet, in the order in which they came. */
struct waiting_asyncs {
    struct async_event key;
    VEC(struct async_event) begins, ends;
};

static guint hash_key(const void *item)
{
    const struct async_event *key = item;
    return (guint)id_map_hash(key->cookie, key->name * 31 + (uint32_t)key->pid);
}

static gboolean keys_are_equal(const void *left, const void *right)
{
    const struct async_event *a = left;
    const struct async_event *b = right;
    return a->cookie == b->cookie && a->name == b->name && a->pid == b->pid;
}

static void free_waiting(void *item)
{
    struct waiting_asyncs *waiting = item;
    vec_clear(&waiting->begins);
    vec_clear(&waiting->ends);
    g_free(waiting);
}

static struct waiting_asyncs *waiting_for(struct zone_feed *feed, struct async_event key)
{
    if (!feed->waiting_asyncs)
        feed->waiting_asyncs = g_hash_table_new_full(hash_key, keys_are_equal, free_waiting, NULL);
    key.name = key.is_named_by_begin ? NO_ID : key.name;
    struct waiting_asyncs *waiting = g_hash_table_lookup(feed->waiting_asyncs, &key);
    if (!waiting) {
        waiting = g_memdup2(&(struct waiting_asyncs){.key = key}, sizeof *waiting);
        g_hash_table_add(feed->waiting_asyncs, waiting);
    }
    return waiting;
}

void zones_add_async(struct zone_feed *feed, struct async_event event)
{
    feed->zones->events++;
    struct waiting_asyncs *waiting = waiting_for(feed, event);
    __auto_type partners = event.is_end ? &waiting->begins : &waiting->ends;
    const struct async_event *partner = partners->count ? &partners->items[partners->count - 1] : NULL;
    const struct async_event *begin = event.is_end ? partner : &event;
    const struct async_event *end = event.is_end ? &event : partner;
    if (!partner || end->time_ns < begin->time_ns) {
        vec_push(event.is_end ? &waiting->ends : &waiting->begins, event);
        return;
    }
    add_span(feed, feed_lane_id(feed, LANE_ASYNC, event.pid, 0), begin->name, begin->time_ns, end->time_ns);
    partners->count--;
    if (!waiting->begins.count && !waiting->ends.count)
        g_hash_table_remove(feed->waiting_asyncs, waiting);
}

void zones_add_unmatched(struct zone_feed *feed, uint32_t lane, uint32_t name, uint64_t time_ns,
                         enum unmatched_kind kind)
{
    if (!window_meets(&feed->window, time_ns, kind == UNMATCHED_END ? time_ns : UINT64_MAX))
        return;
    uint32_t cell = feed_cell_id(feed, lane, name == NO_ID ? string_pool_id(&feed->zones->names, UNNAMED_ZONE) : name);
    feed->cells.items[cell].sums.unmatched_ends += kind == UNMATCHED_END;
    feed->cells.items[cell].sums.unmatched_begins += kind != UNMATCHED_END;
    feed->lanes.items[lane].open_at_end += kind == UNMATCHED_AT_END;
}

static void count_unmatched(struct zone_feed *feed, const struct async_event *event)
{
    zones_add_unmatched(feed, feed_lane_id(feed, LANE_ASYNC, event->pid, 0), event->name, event->time_ns,
                        event->is_end ? UNMATCHED_END : UNMATCHED_AT_END);
}

void feed_end_asyncs(struct zone_feed *feed)
{
    if (!feed->waiting_asyncs)
        return;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, feed->waiting_asyncs);
    for (struct waiting_asyncs *waiting; g_hash_table_iter_next(&iterator, (void **)&waiting, NULL);) {
        VEC_EACH(event, &waiting->begins)
            count_unmatched(feed, event);
        VEC_EACH(event, &waiting->ends)
            count_unmatched(feed, event);
    }
    g_hash_table_unref(g_steal_pointer(&feed->waiting_asyncs));
}
