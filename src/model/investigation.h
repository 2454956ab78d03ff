/* The further runs of profile --deep. Each is a run of its own, and none is ever added to the first. */
#pragma once

#include "model/machine_code.h"

/* In the order in which they run. */
enum pass_kind {
    PASS_WAITS,
    PASS_FAULTS,
    PASS_TOPDOWN,
    PASS_CACHES,
    PASS_BRANCHES,
    PASS_MEMORY,
    PASS_BANDWIDTH,
    PASS_SIMULATED,
    PASS_COUNT
};

extern const struct pass_name {
    const char *id, *file, *title;
} pass_names[PASS_COUNT];

struct pass {
    char *reason;    /* the evidence that called for it; NULL if none did */
    char *problem;   /* why it has no run all the same, or NULL */
    struct run *run; /* or NULL */
    bool was_cut;    /* at the time limit */
};

struct investigation {
    struct pass passes[PASS_COUNT];
    GKeyFile *index; /* the folder's, which also holds the code of the hot functions for other machines */
};

struct investigation *investigation_new(void);
void investigation_free(struct investigation *investigation); /* accepts NULL */

/* `start` is the function's address in its module. */
void investigation_keep_code(struct investigation *investigation, const struct module *module, uint64_t start,
                             const struct machine_code *code);
bool investigation_find_code(const struct investigation *investigation, const struct module *module, uint64_t start,
                             struct machine_code *code);
