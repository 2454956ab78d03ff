/* What a block gives the cache and branch simulators. */
#pragma once

#include "draft.h"

/* A probe's `detail`. The instruction's offset in the block is the `detail` of a fetch and the `size` of a branch. */
enum {
    ACCESS_NOTED,        /* its displacement is from what is in the thread's `addresses` */
    ACCESS_THREAD_LOCAL, /* plus FS */
    ACCESS_NEAR_BLOCK,   /* from the block's address */
    ACCESS_UNKNOWN_ADDRESS,
};

struct probe_list {
    unsigned count;
    struct probe probes[MAX_PROBES];
    const struct access *accesses[MAX_PROBES];
};

void probes_plan(struct probe_list *list, const struct draft *draft);

/* Writes the code that notes the addresses of one instruction, ahead of it. */
void probes_emit_addresses(const struct probe_list *list, const struct draft *draft, unsigned index);

/* Writes the code that simulates the whole block, ahead of its branch; and counts it, unless the gate will. */
void probes_emit_simulation(const struct probe_list *list, const struct draft *draft, const struct block_record *block);
