/* The memory side of a profile: latency and cache level by instruction and by the data that was touched. Its samples
 * are in the profile too. A zeroed one is empty. */
#pragma once

#include "base/histogram.h"
#include "model/hot_spots.h"
#include "model/profile.h"

/* The samples of one kind that one location or data object has. */
struct access_cell {
    uint32_t owner;
    struct access_kind kind;
    uint64_t samples;
    uint64_t latency, issue_latency, translation_latency; /* sums */
    struct histogram latencies;
};

struct access_cells {
    VEC(struct access_cell) list;
    struct id_map ids;
};

/* A variable or, failing that, a mapping. */
struct data_object {
    const char *name;   /* a variable's is still mangled */
    const char *module; /* NULL unless it is a variable */
    uint64_t start;     /* a variable's address in its ELF file; an anonymous mapping's in its process; else 0 */
    uint64_t size;      /* 0 if unknown */
};

/* How whole the SPE traces are. */
struct trace_health {
    bool has_trace;
    uint64_t period;                           /* as the hardware used it; 0 if unknown or mixed */
    uint64_t buffers, truncations, collisions; /* the last two count buffers too */
    uint64_t invalid_packets, dropped_records;
};

struct memory_profile {
    struct access_cells by_location, by_object;
    struct hot_spots pages, lines;
    bool watches_loads; /* all of them, whatever their latency or level */
    struct trace_health trace;

    /* A reader may add to these while a batch is being added up. */
    VEC(struct data_object) objects;
    struct id_map object_ids;
    struct string_pool names;
};

uint32_t memory_profile_object_id(struct memory_profile *memory, struct data_object object); /* finds or adds */

/* For a batch that is finished. */
void memory_profile_add_samples(struct memory_profile *memory, const struct profile *profile,
                                const struct sample_batch *batch);

void memory_profile_clear(struct memory_profile *memory);
