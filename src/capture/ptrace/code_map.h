/* Keeps the feed's view of one process's code up to date. ptrace reports no mmap, and reading /proc/PID/maps for each
 * sample would cost more than the sample, so the map is checked against each sample and read when it is in doubt. */
#pragma once

#include "base/vec.h"
#include "capture/feed.h"

/* A zeroed one is empty. */
struct code_map {
    VEC(struct code_mapping) mappings; /* by address; they own their paths */
    uint64_t code_kb;
    uint64_t expires_ns;
    unsigned checks;
    bool has_unloaded; /* a library went away, so one may be gone before a resumed thread's sample is checked */
};

/* Whether code_map_check() must run before the thread is resumed. */
bool code_map_needs_stop(const struct code_map *map, uint64_t pc);

/* Feeds the mappings that have changed. `may_have_grown` is false if the process has had no page fault since the last
 * check. Returns false if code that the sample points into has been unmapped since that check. */
bool code_map_check(struct code_map *map, const struct user_sample *sample, bool may_have_grown, struct feed *feed);

void code_map_clear(struct code_map *map);
