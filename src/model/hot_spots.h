/* The most often touched pages or cache lines. A program can touch billions, so past a limit the colder half is
 * forgotten, and a spot that comes back starts again from nothing. A zeroed set is empty. */
#pragma once

#include "base/id_map.h"
#include "base/vec.h"
#include "model/access.h"

#include <sys/types.h>

enum {
    MAX_HOT_SPOTS = 1 << 17,
    PAGE_BYTES = 4096,
    LINE_BYTES = 64,
    MAX_SHARERS = 255, /* further threads count as the last of them */
};

/* How threads use a line, from when a second one came to it. */
struct sharing {
    VEC(pid_t) threads;
    uint32_t other_object;             /* a second variable in the line; else the same as its first */
    uint64_t offsets, written_offsets; /* a bit for each byte at which an access starts */
    uint8_t last_user[LINE_BYTES];     /* of each offset: an index into `threads`, plus one */
    uint64_t handovers;                /* samples by another thread than the line's previous one */
    uint64_t meetings;                 /* samples by another thread than their offset's previous one */
    uint64_t written_meetings;         /* those at an offset that is written */
    uint64_t misses, miss_latency;     /* of the samples that are not known to have hit the L1 */
};

struct hot_spot {
    uint64_t address;
    uint32_t process; /* NO_ID for the kernel's memory */
    uint32_t object;
    uint64_t samples, timed_samples, latency;
    uint32_t stores, llc_misses, tlb_misses, snoops, modified, remote;
    uint16_t traits; /* of any sample */

    /* Only for lines. */
    uint8_t last_offset;
    pid_t last_thread;
    uint32_t location; /* the commonest, if one has most of the samples */
    uint32_t location_lead;
    struct sharing *sharing; /* NULL while one thread has it to itself */
};

struct hot_spots {
    VEC(struct hot_spot) list;
    struct id_map ids;
    uint64_t most_forgotten; /* no spot has lost more samples than this */
};

/* For so many new spots. Until it is called again, no spot moves. */
void hot_spots_make_room(struct hot_spots *spots, size_t count);

/* Finds or adds. */
static inline struct hot_spot *hot_spots_find(struct hot_spots *spots, uint64_t address, uint32_t process,
                                              uint32_t object)
{
    uint32_t id = id_map_intern(&spots->ids, address, process, spots->list.count);
    if (id == spots->list.count) {
        static const struct hot_spot untouched;
        struct hot_spot *spot = &spots->list.items[spots->list.count++];
        *spot = untouched;
        spot->address = address;
        spot->process = process;
        spot->object = object;
    }
    return &spots->list.items[id];
}

void hot_spot_count(struct hot_spot *spot, const struct access *access);

/* For the line that has just counted `access`. */
void hot_line_note_user(struct hot_spot *line, const struct access *access, pid_t thread, uint32_t location);

void hot_spots_clear(struct hot_spots *spots);
