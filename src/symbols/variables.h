/* The static data of an ELF image, by its symbol tables. Addresses are ELF virtual addresses. */
#pragma once

#include "symbols/debug_file.h"

struct variable {
    uint64_t start, end;
    const char *name; /* NULL for the space between variables; it lasts until variables_free() */
};

struct variables;

/* Borrows `image` and what `search` points to. The symbols are loaded at the first address that needs them. */
struct variables *variables_new(const struct elf_image *image, const struct debug_search *search);
void variables_free(struct variables *variables); /* accepts NULL */

/* What to add to a file offset in a mapping of code to get its address. False if that part holds no code. */
bool variables_code_shift(const struct variables *variables, uint64_t file_offset, uint64_t size, uint64_t *shift);

/* All that the loader lays out, .bss included. */
struct variable variables_extent(const struct variables *variables);

/* For an address within the extent. */
struct variable variables_find(struct variables *variables, uint64_t elf_vaddr);
