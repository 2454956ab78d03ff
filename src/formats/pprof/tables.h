/* The tables of a pprof file, which its samples refer to, and which may come in any order. */
#pragma once

#include "base/protobuf.h"
#include "model/given_stacks.h"

struct pprof_location {
    struct cursor message;
    uint32_t as_leaf, as_caller; /* in the profile, plus one; 0 until needed */
    uint32_t root;               /* plus one, if it is the marker of a cut stack */
};

struct pprof_mapping {
    struct cursor message;
    uint32_t module;    /* plus one; 0 until needed */
    uint64_t to_offset; /* what to add to an address */
};

struct pprof_tables {
    struct given_stacks given;
    GStringChunk *storage;
    VEC(const char *) strings;
    VEC(struct cursor) types, functions;
    VEC(struct pprof_mapping) mappings;
    VEC(struct pprof_location) locations;
    VEC(uint64_t) comments;
    struct id_map sparse_ids; /* by id and field, for those that are not their position plus one */
    struct id_map frames_of;  /* by function, module and whether it is inlined */
    VEC(struct frame) known_frames, frames;
    uint64_t duration_ns, default_type;
    const char *fault; /* the first */
};

/* Fails if the file is cut short or damaged. Clear the tables even then. */
bool pprof_tables_read(struct pprof_tables *tables, struct cursor file, GError **error);
void pprof_tables_clear(struct pprof_tables *tables);

/* For what does not exist, these set `fault`, and give "" and NULL. */
const char *pprof_string(struct pprof_tables *tables, uint64_t index);
struct pprof_location *pprof_location(struct pprof_tables *tables, uint64_t id);

uint32_t pprof_place_location(struct pprof_tables *tables, struct pprof_location *location, bool is_caller);

/* The base name of the first mapping's file, which is the program's; NULL if there is none. */
const char *pprof_program_name(struct pprof_tables *tables);
