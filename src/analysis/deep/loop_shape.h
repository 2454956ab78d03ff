/* What a stretch's machine code allows, whatever was measured. */
#pragma once

#include "analysis/deep/inquiry.h"
#include "disasm/operands.h"

struct operands routine_operands(const struct routine *routine, uint32_t instruction);

/* Whether it is a scalar innermost loop of which no step waits for the one before, but to add to a sum. Calls
 * are left for the caller to judge. */
bool could_be_vectorised(const struct stretch *stretch);

bool has_float_arithmetic(const struct stretch *stretch);
bool has_vector_instructions(const struct stretch *stretch);

/* The cost just around its pauses, atomic updates, and exchanges that are tried again; `hottest` is one of those. */
uint64_t spinning_cost(const struct view *view, const struct stretch *stretch, uint32_t *hottest);

uint32_t branch_after(const struct routine *routine, uint32_t at); /* one that is just after it, or NO_ID */

/* Of a spinlock's routine: false if its samples are before its pause, where a free lock is taken. */
bool waits_for_lock(const struct view *view, const struct routine *routine);
