/* Counting from C: for the blocks that end at the gate, and for those that a signal cuts short. */
#pragma once

#include "links.h"

void tally_block(struct thread *thread, const struct link *link);
void tally_take_back(struct thread *thread, const struct link *link); /* the block will run again */

/* As in Callgrind, a `rep` instruction counts once for each iteration, and once more to find that RCX is 0. */
void tally_repeat(struct thread *thread, const struct block *block, const struct registers *registers,
                  unsigned condition);

struct stop {
    unsigned index; /* of the instruction that did not run */
    bool was_simulated;
    uint64_t rcx, flags;
};

/* Makes the counts those of a run that ended there. Takes the lock. */
void tally_cut_short(struct thread *thread, const struct block *block, struct stop stop);
