/* The functions of a binary that the user has asked for. */
#pragma once

#include "trace/calls/binaries.h"

struct candidate {
    uint64_t address;
    char *name; /* NULL for the loader's hook */
    const char *refusal;
    bool is_global;
};

typedef VEC(struct candidate) candidate_list;

/* Also opens the binary's debug file. An address may come several times. */
candidate_list find_candidates(struct probed_binaries *binaries, struct probed_binary *binary);
