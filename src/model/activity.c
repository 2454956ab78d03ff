#include "model/activity.h"

enum {
    SHORTEST_SLICE_BITS = 24 /* 17 ms, so that a slice holds many samples at the default rate */
};

static bool stands_for_time(const struct profile_event *event)
{
    return (event->counts_time && !event->counts_waiting && !event->is_of_calls) || event->interval_ns;
}

static void double_slices(struct activity *activity)
{
    for (size_t i = 0; i < ACTIVITY_SLICES; i++)
        activity->slices[i] = i < ACTIVITY_SLICES / 2 ? activity->slices[2 * i] + activity->slices[2 * i + 1] : 0;
    activity->doublings++;
}

void activity_add_samples(struct activity *activity, const struct profile *profile, const struct sample_batch *batch)
{
    vec_extend_to(&activity->thread_seen_ns, profile->threads.count);
    uint64_t running_ns = 0;
    uint64_t covered_ns = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const struct profile_event *event = &profile->events.items[batch->event[i]];
        const struct profile_thread *thread = &profile->threads.items[batch->thread[i]];
        if (!stands_for_time(event) || thread->tid == 0 || batch->time_ns[i] < batch->start_ns)
            continue;
        /* A sample stands for the stretch before it, but not for what the thread's previous one covered. That also
         * keeps several events from counting the same time twice. */
        uint64_t now_ns = MAX(batch->time_ns[i] - batch->start_ns, activity->latest_ns);
        uint64_t *seen_ns = &activity->thread_seen_ns.items[batch->thread[i]];
        uint64_t length_ns = MIN(event->counts_time ? batch->period[i] : event->interval_ns, now_ns - *seen_ns);
        running_ns += length_ns;
        covered_ns += MIN(length_ns, now_ns - activity->latest_ns);
        *seen_ns = activity->latest_ns = now_ns;

        while (now_ns >> (SHORTEST_SLICE_BITS + activity->doublings) >= ACTIVITY_SLICES)
            double_slices(activity);
        activity->slices[now_ns >> (SHORTEST_SLICE_BITS + activity->doublings)] += length_ns;
    }
    activity->running_ns += (double)running_ns;
    activity->covered_ns += (double)covered_ns;
}

void activity_finish(struct activity *activity, struct timeline *timeline)
{
    /* Only whole slices: the last one may hold too few samples to say anything. */
    unsigned bits = SHORTEST_SLICE_BITS + activity->doublings;
    struct gauges *gauges = &timeline->gauges;
    gauges->keeps_readings = timeline->tracks.are_wanted;
    for (uint64_t i = 0; i < activity->latest_ns >> bits; i++) {
        double busy = (double)activity->slices[i] / (double)(UINT64_C(1) << bits);
        gauges_add(gauges, gauges_id(gauges, BUSY_CPUS_GAUGE, NULL, NULL),
                   (struct gauge_reading){i << bits, (i + 1) << bits, busy});
    }
    vec_clear(&activity->thread_seen_ns);
    *activity = (struct activity){.running_ns = activity->running_ns, .covered_ns = activity->covered_ns};
}

double activity_parallelism(const struct activity *activity)
{
    return activity->covered_ns > 0 ? activity->running_ns / activity->covered_ns : 0;
}
