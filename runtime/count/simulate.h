/* A thread's simulated caches and branch predictors, which are modelled on those that Callgrind documents. */
#pragma once

#include "thread.h"

size_t simulator_bytes(void); /* which start as zero */

/* Runs the probes of a block's first instructions. `registers` are needed if those include its branch. */
void simulate_block(struct thread *thread, uint32_t record, unsigned instructions, const struct registers *registers);
void simulate_repeat(struct thread *thread, const struct block_record *block, uint64_t iterations, bool has_run_out,
                     bool goes_down);
