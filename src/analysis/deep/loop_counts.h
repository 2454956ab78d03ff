/* What the further passes saw at each instruction of the first run's hot code. */
#pragma once

#include "analysis/deep/inquiry.h"
#include "pmu/presets.h"

enum simulated_count {
    SIMULATED_RUNS,
    SIMULATED_ACCESSES,
    SIMULATED_L1_MISSES,
    SIMULATED_LAST_MISSES,
    SIMULATED_MISPREDICTS,
    SIMULATED_COUNT
};

struct simulated_instruction {
    double counts[SIMULATED_COUNT];
    const struct frame *frame; /* in the simulated pass; NULL if it did not run there */
};

/* One for each of the routine's instructions, all zero without that pass. The caller frees them. */
struct simulated_instruction *simulated_instructions_of(const struct inquiry *inquiry, const struct routine *routine);

/* The instruction of the stretch that a location of a sampled pass is at, or NO_ID. */
uint32_t stretch_instruction_at(const struct stretch *stretch, const struct profile *profile, uint32_t location);

struct sampled_count {
    const char *event; /* NULL if the pass has none with the role */
    struct cost cost;
    uint32_t hottest; /* instruction */
};

struct sampled_count sampled_count_of(const struct view *pass, const struct stretch *stretch, enum event_role role);
