/* The compilation units of a module: which one holds an address, and its functions and lines. Each part is indexed
 * when it is first asked for, as a profile touches few of them. */
#pragma once

#include "symbols/debug_file.h"
#include "symbols/die_walk.h"
#include "symbols/line_table.h"
#include "symbols/range_index.h"

#include <elfutils/libdw.h>

struct dwarf_units;
struct dwarf_unit;

/* Borrows `image` and `bounds`. NULL if the image has no DWARF that can be read. */
struct dwarf_units *dwarf_units_load(const struct elf_image *image, const struct function_bounds *bounds,
                                     const struct debug_search *search);
void dwarf_units_free(struct dwarf_units *units); /* accepts NULL */
struct die_walker *dwarf_units_walker(const struct dwarf_units *units);

struct dwarf_unit *dwarf_unit_at(struct dwarf_units *units, uint64_t elf_vaddr); /* or NULL */
struct dwarf_unit *dwarf_unit_of(struct dwarf_units *units, Dwarf_CU *cu);

/* Adds the code ranges of an entry, but for those that the linker dropped. Returns whether there were any. */
bool dwarf_units_add_ranges(const struct dwarf_units *units, Dwarf_Die *die, struct range_index *index, size_t value);

int dwarf_unit_language(const struct dwarf_unit *unit); /* a DW_LANG_ value, or -1 */
bool dwarf_unit_lacks_split_half(const struct dwarf_unit *unit);
struct line_table *dwarf_unit_lines(struct dwarf_unit *unit);
bool dwarf_unit_function_at(struct dwarf_unit *unit, uint64_t elf_vaddr, Dwarf_Die *function);

/* Where the unit has an out-of-line copy of a function, or 0. */
uint64_t dwarf_unit_copy_of(struct dwarf_unit *unit, Dwarf_Die *function);

bool dwarf_language_is_cxx(int language);
