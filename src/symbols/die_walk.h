/* Walking the entries of a DWARF unit. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#define DIE_SKIP_CHILDREN UINT32_MAX

struct die_entry {
    Dwarf_Die die;
    int tag;
    bool has_code; /* it has an address, or ranges of them */
};

/* Remembers how the entries of each unit are laid out. */
struct die_walker;

struct die_walker *die_walker_new(void);
void die_walker_free(struct die_walker *walker);

/* Gets what it returned for the entry's parent, and returns what the entry's children get, or DIE_SKIP_CHILDREN. */
typedef uint32_t die_visitor(struct die_entry *entry, uint32_t from_parent, void *context);

/* Visits what lies under `root` in file order; its children get `from_root`. */
void die_walk(struct die_walker *walker, Dwarf_Die *root, uint32_t from_root, die_visitor *visit, void *context);

/* Follows DW_AT_abstract_origin and DW_AT_specification to the entry that stands in the function's own scope. */
Dwarf_Die die_declaration(Dwarf_Die die);

/* Sets `type`, which may be `die`, and returns it; NULL for void. */
Dwarf_Die *die_type(Dwarf_Die *die, Dwarf_Die *type);
