#include "symbols/die_walk.h"

#include <dwarf.h>

enum {
    DEPTH_MAX = 2000, /* a damaged file may nest without end */
    REFERENCES_MAX = 16
};

struct walk {
    die_visitor *visit;
    void *context;
    const uint8_t *unit_end;
};

/* Returns the address after the children, or NULL if unknown. Clang writes no DW_AT_sibling, so without that address
 * libdw would read each subtree again for every level above it. */
static uint8_t *walk_children(const struct walk *walk, Dwarf_Die *parent, uint32_t from_parent, int depth)
{
    Dwarf_Die die;
    if (depth > DEPTH_MAX || dwarf_child(parent, &die) != 0)
        return NULL;
    for (;;) {
        uint32_t for_children = walk->visit(&die, from_parent, walk->context);
        uint8_t *after = for_children == DIE_SKIP_CHILDREN ? NULL : walk_children(walk, &die, for_children, depth + 1);
        Dwarf_Die next = {.addr = after, .cu = die.cu};
        if (!after && dwarf_siblingof(&die, &next) < 0) /* at the last sibling it gives the closing zero's address */
            return NULL;
        uint8_t *address = next.addr;
        if (address <= (uint8_t *)die.addr || address >= walk->unit_end)
            return NULL;
        if (*address == 0)
            return address + 1;
        die = next;
    }
}

void die_walk(Dwarf_Die *root, uint32_t from_root, die_visitor *visit, void *context)
{
    Dwarf *dwarf = dwarf_cu_getdwarf(root->cu);
    Dwarf_Off offset = dwarf_dieoffset(root);
    Dwarf_Off end;
    Dwarf_Die last_byte;
    if (dwarf_nextcu(dwarf, offset - dwarf_cuoffset(root), &end, NULL, NULL, NULL, NULL) != 0 || end <= offset ||
        !dwarf_offdie(dwarf, end - 1, &last_byte) || (uint8_t *)last_byte.addr - (end - 1 - offset) != root->addr)
        return;
    walk_children(&(struct walk){visit, context, (uint8_t *)last_byte.addr + 1}, root, from_root, 0);
}

Dwarf_Die die_declaration(Dwarf_Die die)
{
    Dwarf_Attribute link;
    Dwarf_Die target;
    for (int i = 0; i < REFERENCES_MAX; i++) {
        if (!(dwarf_attr(&die, DW_AT_abstract_origin, &link) || dwarf_attr(&die, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &target))
            break;
        die = target;
    }
    return die;
}

Dwarf_Die *die_type(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type);
}
