/* Which module is mapped where. A zeroed space is empty. */
#pragma once

#include "model/module.h"

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t module_address; /* of `start` */
    struct module *module;
};

struct address_space {
    VEC(struct mapping) mappings; /* sorted, and never overlapping */
    size_t *owners;               /* how many spaces share them since a fork; NULL for only this one */
    size_t last_hit;
};

/* Replaces whatever was there, as mmap does. */
void address_space_map(struct address_space *space, const struct mapping *mapping);

void address_space_copy(struct address_space *to, struct address_space *from); /* on write, as fork does */
void address_space_clear(struct address_space *space);
size_t address_space_rank(const struct address_space *space, uint64_t address); /* how many end by there */
const struct mapping *address_space_search(struct address_space *space, uint64_t address);

/* NULL if unmapped. Valid until the space changes. */
static inline const struct mapping *address_space_find(struct address_space *space, uint64_t address)
{
    if (space->last_hit < space->mappings.count) {
        const struct mapping *mapping = &space->mappings.items[space->last_hit];
        if (address >= mapping->start && address < mapping->end)
            return mapping;
    }
    return address_space_search(space, address);
}

/* For unwinding the stacks of a process that has this space. */
struct code_finder address_space_code_finder(struct address_space *space);
