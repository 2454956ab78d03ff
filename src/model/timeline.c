#include "model/timeline.h"

#include "base/clock.h"

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MIN(a - b, b - a);
}

bool timeline_shares_clock(const struct timeline *timeline, const struct clock_anchor *anchor)
{
    const struct clock_anchor *own = &timeline->anchor;
    if (!anchor || !anchor->real_ns || !own->real_ns)
        return false;
    /* Real time less raw time tells boots apart. NTP slews the one by at most 500 parts in a million. */
    uint64_t slack_ns = NS_PER_SECOND / 10 + distance(anchor->snapshot_ns, own->snapshot_ns) / 2000;
    return distance(anchor->real_ns - anchor->snapshot_ns, own->real_ns - own->snapshot_ns) <= slack_ns &&
           anchor->start_ns + NS_PER_SECOND >= own->start_ns &&
           anchor->start_ns <= own->start_ns + timeline->anchor_length_ns;
}

void timeline_clear(struct timeline *timeline)
{
    vec_clear(&timeline->lives);
    tracks_clear(&timeline->tracks);
    gauges_clear(&timeline->gauges);
    zones_clear(&timeline->zones);
}
