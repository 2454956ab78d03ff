#pragma once

#include <stddef.h>

/* For large tables that are read at random: with small pages, TLB misses and page faults cost more than the look-ups.
 * Returns `memory`. */
void *memory_prefer_huge_pages(void *memory, size_t size);

/* For a short command that allocates megabytes in small pieces, whose page faults would take a fifth of its time. */
void memory_prefer_huge_heap(void);
