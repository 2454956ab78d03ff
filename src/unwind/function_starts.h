/* Where functions start in code that neither symbols nor unwind tables describe, as told by its calls and jumps. */
#pragma once

#include "unwind/architecture.h"

struct function_starts;

struct function_starts *function_starts_new(const struct elf_image *image, const struct architecture *architecture);
void function_starts_free(struct function_starts *starts); /* accepts NULL */

struct function_start {
    uint64_t elf_vaddr;
    bool is_called; /* then it is certain */
};

/* The start of the function at `elf_vaddr`, which lies in the undescribed code from `start` to `end`. */
struct function_start function_starts_find(struct function_starts *starts, uint64_t start, uint64_t end,
                                           uint64_t elf_vaddr);
