/* The timeline in detail: every interval, on its track. Reports need only the totals that the schedule and the zones
 * keep, so this is filled only for what draws, exports or queries. A zeroed set is empty and not wanted. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

/* What a slice's `label` is depends on its track's kind. */
enum track_kind {
    TRACK_CPU_RUNS,      /* of a CPU; a thread of the schedule */
    TRACK_CPU_FREQUENCY, /* of a CPU; kHz */
    TRACK_CPU_IDLE,      /* of a CPU; the kernel's idle state */
    TRACK_CPU_IRQ,       /* of a CPU; an interrupt source of the schedule */
    TRACK_THREAD_STATE,  /* of a thread of the schedule; an enum thread_state */
    TRACK_ZONES,         /* of a thread; a zone's name */
    TRACK_ASYNC_ZONES,   /* of a process; a zone's name. They may overlap without nesting */
    TRACK_GPU_ZONES,     /* of a GPU queue; a zone's name */
    TRACK_FRAMES,        /* of a thread; the frame's number */
    TRACK_KIND_COUNT
};

/* [start_ns, end_ns) from the start of the run. */
struct slice {
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t label;
    uint32_t depth; /* how many slices of its track enclose it */
};

int slice_compare_starts(const void *left, const void *right); /* the longer first, if they start together */

/* Sorts slices that may overlap by their starts, and gives each the first free depth, so that those of one depth do
 * not. */
void slices_stack(struct slice *slices, size_t count);

struct track {
    enum track_kind kind;
    int32_t cpu;      /* -1 if it is not of one */
    int32_t pid, tid; /* likewise */
    const char *name; /* of the thread, process or queue, or NULL; lasts as long as the run */
    /* In the order in which they ended, so those of one depth are in time order. */
    VEC(struct slice) slices;
};

struct tracks {
    bool are_wanted;
    bool keeps_sched_events; /* too: see sched_log.h */
    VEC(struct track) list;
};

static inline bool track_has_zones(const struct track *track)
{
    return track->kind == TRACK_ZONES || track->kind == TRACK_ASYNC_ZONES || track->kind == TRACK_GPU_ZONES;
}

static inline uint32_t tracks_add(struct tracks *tracks, struct track track)
{
    vec_push(&tracks->list, track);
    return (uint32_t)tracks->list.count - 1;
}

static inline void tracks_add_slice(struct tracks *tracks, uint32_t track, struct slice slice)
{
    vec_push(&tracks->list.items[track].slices, slice);
}

static inline void tracks_clear(struct tracks *tracks)
{
    VEC_EACH(track, &tracks->list)
        vec_clear(&track->slices);
    vec_clear(&tracks->list);
}
