/* A .dwp file, which holds the .dwo files of a program. Its units are matched by their own ids, not by a build id. */
#pragma once

#include "symbols/debug_file.h"
#include "symbols/dwarf_file.h"

struct dwarf_package;

/* Borrows `file`, the DWARF of `image`. NULL if there is no package. */
struct dwarf_package *dwarf_package_open(const struct elf_image *image, const struct dwarf_file *file,
                                         const struct debug_search *search);
void dwarf_package_free(struct dwarf_package *package); /* accepts NULL */

/* Sets `unit` to the top entry of the skeleton's other half. Call it once for each skeleton. */
bool dwarf_package_find(struct dwarf_package *package, Dwarf_Die *skeleton, Dwarf_Die *unit);

/* As dwarf_ranges(), for an entry of any unit, since libdw does not know the base address of a packaged one. */
ptrdiff_t dwarf_package_ranges(const struct dwarf_package *package, Dwarf_Die *die, ptrdiff_t next, Dwarf_Addr *base,
                               Dwarf_Addr *start, Dwarf_Addr *end);
