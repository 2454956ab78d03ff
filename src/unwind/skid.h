#pragma once

#include "unwind/unwind.h"

/* Turns the stack of an interrupt into that of the earlier instruction at `precise_pc`: its function's frame becomes
 * the leaf. If that function has returned, its callers are not known, and the stack is cut. */
void skid_undo(struct unwound_stack *stack, uint64_t precise_pc, const struct code_finder *finder);
