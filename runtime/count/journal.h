/* The records from which hotlens learns what each counter means. All but the accessors need the lock. */
#pragma once

#include "system.h"

#define journal ((struct journal_header *)JOURNAL_ADDRESS)

static inline void *journal_record(uint32_t id)
{
    return (char *)journal + id;
}

/* Between these two, slots are mapped from `memory_fd`; with -1, hotlens has gone and the memory is our own. A child of
 * fork() keeps what `inherited` describes, which is its parent's header as it was before the fork. */
void journal_open(int memory_fd, const struct journal_header *inherited);
void journal_close_file(void);

void journal_map_slot(unsigned slot, char *address, const char *previous_part);

uint32_t journal_new_counters(unsigned count);
uint32_t journal_add_block(const struct block_record *block, const uint8_t *lengths, const struct probe *probes);
uint32_t journal_add_arc(uint64_t site, uint32_t object, uint64_t target, uint32_t target_object); /* its counter */
