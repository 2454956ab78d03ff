/* The program's mappings that hold code or could come to, and the functions in them. All of it needs the lock. */
#pragma once

#include "system.h"

struct region {
    uint64_t start, end;
    uint32_t object; /* its record, or 0 */
    int protection;
    bool is_shared; /* so that it may be written through another mapping */
};

/* The function around an address, or as much as is known to have no other function in it. */
struct place {
    uint64_t start, end;
    uint32_t object;
    uint32_t flags; /* enum function_flags */
};

const struct region *region_of_code(uint64_t address); /* NULL if it cannot be executed */
bool region_may_change(const struct region *region);   /* without a system call that tells us */

struct place place_at(uint64_t address);
void place_mark_resolver(uint64_t address);

/* Each of these forgets the translations that it outdates. `fd` is that of a mapped file, or -1. */
void regions_map(struct region region, int fd, uint64_t file_offset);
void regions_unmap(uint64_t start, uint64_t end);
void regions_protect(uint64_t start, uint64_t end, int protection);
void regions_move(uint64_t from, uint64_t old_size, uint64_t to, uint64_t new_size);
void regions_discard(uint64_t start, uint64_t end);
void regions_detach(uint64_t start); /* unmaps the region that starts there */
