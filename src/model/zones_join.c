/* Merges a thread's samples and waits with its zones by time. They are far fewer than zone events, so they are read
 * first and queued, and each goes to the zone that is innermost at its time. */
#include "model/zones_feed.h"

static void free_thread(void *item)
{
    struct joined_thread *thread = item;
    vec_clear(&thread->samples.events);
    vec_clear(&thread->waits.events);
    g_free(thread);
}

static struct zone_join *join_of(struct zones *zones)
{
    if (!zones->join) {
        zones->join = g_new0(struct zone_join, 1);
        zones->join->threads = g_ptr_array_new_with_free_func(free_thread);
    }
    return zones->join;
}

static void join_free(struct zone_join *join)
{
    if (!join)
        return;
    id_map_clear(&join->thread_ids);
    g_ptr_array_unref(join->threads);
    g_free(join);
}

void zones_expect(struct zones *zones, bool is_expected)
{
    join_of(zones)->is_expected = is_expected;
}

void zones_drop_kept(struct zones *zones)
{
    join_free(g_steal_pointer(&zones->join));
}

bool zones_are_expected(const struct zones *zones)
{
    return zones->join && zones->join->is_expected;
}

struct joined_thread *join_thread(struct zones *zones, int32_t tid, bool adds)
{
    struct zone_join *join = join_of(zones);
    uint32_t id = adds ? id_map_intern(&join->thread_ids, (uint32_t)tid, 0, join->threads->len)
                       : id_map_get(&join->thread_ids, (uint32_t)tid, 0);
    if (id == join->threads->len)
        g_ptr_array_add(join->threads, g_new0(struct joined_thread, 1));
    return id == NO_ID ? NULL : join->threads->pdata[id];
}

void zones_add_wait(struct zones *zones, int32_t tid, uint64_t start_ns, uint64_t end_ns, bool is_runnable)
{
    if (!zones->join)
        return;
    zones->join->has_schedule = true;
    struct joined_thread *thread = join_thread(zones, tid, zones->join->is_expected);
    if (thread && end_ns > start_ns)
        vec_push(&thread->waits.events, (struct side_event){start_ns, end_ns - start_ns, .event = is_runnable});
}

void zones_add_samples(struct zones *zones, const struct profile *profile, const struct sample_batch *batch)
{
    for (size_t i = 0; zones_are_expected(zones) && i < batch->count; i++) {
        const struct profile_event *event = &profile->events.items[batch->event[i]];
        if (!event->has_time || event->counts_waiting || batch->time_ns[i] < batch->start_ns)
            continue;
        struct joined_thread *thread = join_thread(zones, profile->threads.items[batch->thread[i]].tid, true);
        vec_push(&thread->samples.events, (struct side_event){batch->time_ns[i] - batch->start_ns, batch->period[i],
                                                              batch->event[i], batch->stack[i]});
    }
}

/* NULL if there is none; the queue's room is then used again. */
static struct side_event *queue_head(struct side_queue *queue)
{
    if (queue->next < queue->events.count)
        return &queue->events.items[queue->next];
    queue->next = queue->events.count = 0;
    return NULL;
}

static void take_sample(struct zone_feed *feed, struct feed_lane *lane, const struct side_event *sample)
{
    uint32_t node = lane->stack.items[lane->stack.count - 1].node;
    uint32_t id = id_map_intern(&feed->sample_ids, id_pair(node, sample->stack), sample->event, feed->samples.count);
    if (id == feed->samples.count)
        vec_push(&feed->samples, (struct zone_samples){node, sample->event, .stack = sample->stack});
    cost_add(&feed->samples.items[id].cost, (struct cost){1, sample->length});

    /* One event's time only: several would each cover all of it. */
    const struct profile_event *event = &feed->run->profile.events.items[sample->event];
    uint64_t time_ns = event->counts_time ? sample->length : event->interval_ns;
    if (time_ns && !lane->lane.has_samples) {
        lane->lane.has_samples = true;
        lane->clock_event = sample->event;
    }
    if (sample->event == lane->clock_event)
        lane->frame_sampled_ns += time_ns;
}

/* Takes the part of it that is before `time_ns`. */
static void take_wait(const struct zone_feed *feed, struct feed_lane *lane, struct side_event *wait, uint64_t time_ns)
{
    uint64_t end_ns = MIN(wait->time_ns + wait->length, time_ns);
    uint64_t start_ns = CLAMP(lane->caught_up_ns, wait->time_ns, end_ns);
    uint64_t length_ns = window_clamp(&feed->window, end_ns) - window_clamp(&feed->window, start_ns);
    struct off_cpu_time off_cpu = {wait->event ? length_ns : 0, wait->event ? 0 : length_ns};
    off_cpu_add(&lane->stack.items[lane->stack.count - 1].off_cpu, off_cpu);
    off_cpu_add(&lane->frame_off_cpu, off_cpu);
    wait->length -= end_ns - wait->time_ns;
    wait->time_ns = end_ns;
}

uint64_t lane_catch_up(struct zone_feed *feed, struct feed_lane *lane, uint64_t time_ns)
{
    struct joined_thread *thread = lane->joined;
    struct side_event *sample;
    for (; (sample = queue_head(&thread->samples)) && sample->time_ns < time_ns; thread->samples.next++)
        take_sample(feed, lane, sample);
    struct side_event *wait;
    while ((wait = queue_head(&thread->waits)) && wait->time_ns < time_ns) {
        take_wait(feed, lane, wait, time_ns);
        thread->waits.next += !wait->length;
    }
    lane->caught_up_ns = time_ns;
    return MIN(sample ? sample->time_ns : UINT64_MAX, wait ? wait->time_ns : UINT64_MAX);
}
