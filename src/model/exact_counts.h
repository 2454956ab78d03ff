/* How readers put exact counts into a profile. Self costs go where those of samples without stacks do, so whatever
 * works on a flat profile works on these; the `samples` of such a cost only say that there is one. The locations come
 * named. Their addresses are ELF virtual addresses and not file offsets, or 0 if unknown. */
#pragma once

#include "model/profile.h"

struct event_count {
    uint32_t event;
    uint64_t count;
};

/* These find or add. `name` and `file` are in the profile's strings. */
uint32_t exact_function_id(struct profile *profile, uint32_t module, uint32_t name, uint32_t file);
uint32_t exact_frame_id(struct profile *profile, struct frame frame);
uint32_t exact_add_location(struct profile *profile, uint32_t frame, uint64_t address); /* this only adds */
uint32_t exact_stack_id(struct profile *profile, uint32_t frame, uint64_t address);

void exact_add_self(struct profile *profile, uint32_t thread, uint32_t stack, const struct event_count *counts,
                    size_t count);
void exact_add_calls(struct profile *profile, struct call_arc arc, const struct event_count *counts, size_t count);

static inline struct cost exact_cost(uint64_t count)
{
    return (struct cost){count > 0, count};
}

static inline uint64_t arc_cost(const struct profile_event *event, size_t arc)
{
    return arc < event->arc_costs.count ? event->arc_costs.items[arc] : 0;
}

static inline void arc_add_costs(const struct profile *profile, size_t arc, struct cost *by_event)
{
    for (size_t event = 0; event < profile->events.count; event++)
        cost_add(&by_event[event], exact_cost(arc_cost(&profile->events.items[event], arc)));
}

/* Whether it has events, and all of them are exact. */
bool profile_is_exact(const struct profile *profile);
