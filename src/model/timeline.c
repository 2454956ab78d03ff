#include "model/timeline.h"

#include "base/clock.h"

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MIN(a - b, b - a);
}

bool timeline_shares_clock(const struct timeline *timeline, const struct clock_anchor *anchor)
{
    const struct clock_anchor *own = &timeline->overlay.anchor;
    if (!anchor || !anchor->real_ns || !own->real_ns || (anchor->first_ns && anchor->first_ns < own->start_ns))
        return false;
    /* Real time less raw time tells boots apart. NTP slews the one by at most 500 parts in a million. */
    uint64_t slack_ns = NS_PER_SECOND / 10 + distance(anchor->snapshot_ns, own->snapshot_ns) / 2000;
    /* Zones may be waited for long before their first event: the kernel can take seconds to open tracepoints. */
    return distance(anchor->real_ns - anchor->snapshot_ns, own->real_ns - own->snapshot_ns) <= slack_ns &&
           (anchor->first_ns || anchor->start_ns + NS_PER_SECOND >= own->start_ns) &&
           anchor->start_ns <= own->start_ns + timeline->overlay.length_ns;
}

void timeline_begin_overlay(struct timeline *timeline, struct clock_anchor anchor, uint64_t offset_ns)
{
    timeline->overlay = (struct overlay){anchor, .offset_ns = offset_ns};
    zones_drop_kept(&timeline->zones);
}

uint64_t timeline_extend_overlay(struct timeline *timeline, uint64_t length_ns)
{
    struct overlay *overlay = &timeline->overlay;
    overlay->file_count++;
    overlay->length_ns = MAX(overlay->length_ns, length_ns);
    return overlay->offset_ns + overlay->length_ns;
}

void timeline_clear(struct timeline *timeline)
{
    vec_clear(&timeline->lives);
    tracks_clear(&timeline->tracks);
    gauges_clear(&timeline->gauges);
    zones_clear(&timeline->zones);
}
