/* The loops of a function, from its control flow. A backward jump alone is not one: compilers move rare paths to the
 * end and jump back from there. */
#pragma once

#include "base/id_map.h"
#include "disasm/disasm.h"

#include <stddef.h>

/* The instruction that covers `address`, of some that follow each other; NO_ID if none does. */
uint32_t instruction_index_at(const struct machine_instruction *instructions, size_t count, uint64_t address);

/* A loop goes by the index of its head, the instruction by which it is entered. */
struct loop_link {
    uint32_t outer; /* the innermost loop around the instruction, other than one that it heads; or NO_ID */
    bool is_head;
    bool is_target; /* of a jump within the function */
};

/* One for each instruction. The caller frees them. */
struct loop_link *loops_find(const struct machine_instruction *instructions, size_t count);
