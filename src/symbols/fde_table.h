/* The stretches of code that .eh_frame describes, which in stripped code are the functions. */
#pragma once

#include "symbols/elf_image.h"

struct fde_table;

struct fde_table *fde_table_load(const struct elf_image *image); /* borrows the image */
void fde_table_free(struct fde_table *table);                    /* accepts NULL */

/* If an entry covers `elf_vaddr`, sets [*start, *end) to it. Otherwise narrows them to the gap between entries. */
bool fde_table_find(const struct fde_table *table, uint64_t elf_vaddr, uint64_t *start, uint64_t *end);
