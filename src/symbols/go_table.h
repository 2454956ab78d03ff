/* The function table that Go 1.16 and later put in every binary, stripped or not (pclntab).
 * A table borrows its image, and its strings point into it. It never changes after loading. */
#pragma once

#include "symbols/elf_image.h"

struct go_table;

struct go_function {
    const char *name;
    uint64_t start; /* ELF addresses; the range includes the padding that follows the code */
    uint64_t end;
    bool switches_stack; /* it sets the stack pointer freely; Go 1.16 does not say */
    const uint8_t *record;
};

struct go_table *go_table_load(const struct elf_image *image); /* NULL, quickly, if this is not a Go binary */
void go_table_free(struct go_table *table);                    /* accepts NULL */

bool go_table_predates_1_20(const struct go_table *table);

bool go_table_function_at(const struct go_table *table, uint64_t elf_vaddr, struct go_function *function);

/* For inlined code this is the place in the inlined function. */
bool go_table_source_at(const struct go_table *table, const struct go_function *function, uint64_t elf_vaddr,
                        const char **file, uint32_t *line);

/* How far the stack pointer is below its value at the function's entry. */
bool go_table_frame_size_at(const struct go_table *table, const struct go_function *function, uint64_t elf_vaddr,
                            int32_t *size);
