#include "model/timeline.h"

struct gauge *timeline_gauge(struct timeline *timeline, const char *name)
{
    VEC_EACH(gauge, &timeline->gauges)
        if (strcmp(gauge->name, name) == 0)
            return gauge;
    vec_push(&timeline->gauges, (struct gauge){.name = name});
    return &timeline->gauges.items[timeline->gauges.count - 1];
}

void timeline_clear(struct timeline *timeline)
{
    VEC_EACH(gauge, &timeline->gauges)
        vec_clear(&gauge->readings);
    vec_clear(&timeline->gauges);
    vec_clear(&timeline->lives);
    tracks_clear(&timeline->tracks);
}
