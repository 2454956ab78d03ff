/* Names for the stubs through which a module calls others, which have no symbols. x86-64 and AArch64. */
#pragma once

#include "symbols/function_bounds.h"

struct plt;

/* Borrows both arguments. */
struct plt *plt_load(const struct elf_image *image, struct function_bounds *bounds);
void plt_free(struct plt *plt); /* accepts NULL */

/* "name@plt", which lasts until plt_free(); NULL if the address is not in a stub. */
const char *plt_name_at(struct plt *plt, uint64_t elf_vaddr, uint64_t *stub_start);

/* The function whose address the loader puts in this slot of the global offset table, or NULL. */
const char *plt_slot_name(struct plt *plt, uint64_t elf_vaddr);
