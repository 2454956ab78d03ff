#pragma once

#include <stddef.h>

/* For large tables that are read at random: with small pages, TLB misses and page faults cost more than the look-ups.
 * Returns `memory`. */
void *memory_prefer_huge_pages(void *memory, size_t size);
