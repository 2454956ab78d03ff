/* What a block gives the cache and branch simulators. */
#pragma once

#include "draft.h"

/* A probe's `detail`. The instruction's offset in the block is the `detail` of a fetch and the `size` of a branch. */
enum {
    ACCESS_THREAD_LOCAL = 1,
    ACCESS_UNKNOWN_ADDRESS = 2,
    BRANCH_ON_FLAGS = 0xff, /* otherwise the last two bits of the opcode of a loop or jrcxz */
};

struct probe_list {
    unsigned count;
    struct probe probes[MAX_PROBES];
    const struct access *accesses[MAX_PROBES];
};

void probes_plan(struct probe_list *list, const struct draft *draft);

/* Writes the code that notes the addresses and the outcome of one instruction, ahead of it. */
void probes_emit(const struct probe_list *list, const struct draft *draft, unsigned index);
