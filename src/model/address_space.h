/* Which module is mapped where. A zeroed space is empty. */
#pragma once

#include "model/module.h"

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t module_address; /* of `start` */
    struct module *module;
};

/* Neighbouring mappings. A change moves, and after a fork copies, only those of its own block. */
struct mapping_block {
    VEC(struct mapping) mappings; /* never none */
    size_t owners;
};

struct address_space {
    VEC(struct mapping_block *) blocks; /* their mappings are sorted, and never overlap */
    const struct mapping *last_hit;
};

/* Replaces whatever was there, as mmap does. */
void address_space_map(struct address_space *space, const struct mapping *mapping);

void address_space_copy(struct address_space *to, const struct address_space *from); /* on write, as fork does */
void address_space_clear(struct address_space *space);
const struct mapping *address_space_search(struct address_space *space, uint64_t address);

/* The mapping that holds `address` or else the next one, and the one before it; NULL where there is none. */
void address_space_neighbours(const struct address_space *space, uint64_t address, const struct mapping *neighbours[2]);

/* NULL if unmapped. Valid until the space changes. */
static inline const struct mapping *address_space_find(struct address_space *space, uint64_t address)
{
    const struct mapping *last = space->last_hit;
    return last && address >= last->start && address < last->end ? last : address_space_search(space, address);
}

/* For unwinding the stacks of a process that has this space. */
struct code_finder address_space_code_finder(struct address_space *space);
