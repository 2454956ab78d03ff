/* Translated blocks: by the program's address, by host address, and what happens to them when their code goes.
 * The look-ups need no lock; the rest does. */
#pragma once

#include "thread.h"

enum {
    MAX_BLOCK_INSTRUCTIONS = 48,
    MAX_BLOCK_BYTES = 255,
    COUNTED_AT_END = 0xff,
};

/* Where the host code of an instruction starts. The program's state is whole there. */
struct point {
    uint16_t code_offset; /* in the block */
    uint8_t borrowed;     /* the register that is in `spill` wherever the instruction can fault, or NO_REGISTER */
} __attribute__((packed));

struct block {
    uint64_t address;
    struct point *points;
    uint64_t head;   /* the first bytes of its code, while a jump has replaced them */
    uint32_t code;   /* offset in the cache */
    uint32_t record; /* in the journal */
    uint32_t next_in_bucket;
    uint32_t next_in_page;
    uint32_t first_version; /* of this address, which always leads to the newest */
    uint32_t retired_exit;  /* offset in the cache, once there is one */
    uint16_t code_size;
    uint16_t simulated_by;  /* the offset in its code by which the simulators have seen all of it */
    uint8_t counted_before; /* the instruction before which its counter goes up, or COUNTED_AT_END */
    uint8_t is_retired : 1;
    uint8_t is_checked : 1; /* it compares the program's code with what was translated each time it runs */
    uint8_t is_stale : 1; /* and found a difference, or is in a restartable sequence, which may end with its mapping */
};

static inline struct block *block_with_id(uint32_t id)
{
    return (struct block *)BLOCKS_ADDRESS + id;
}

static inline uint32_t block_id(const struct block *block)
{
    return (uint32_t)(block - block_with_id(0));
}

void blocks_start(void);
struct block *block_find(uint64_t address); /* the newest version, which may be retired; or NULL */
struct block *block_around_code(uint64_t host_address);
uint64_t block_instruction_address(const struct block *block, unsigned index);
const struct block_record *block_record_of(const struct block *block);

/* Starts a block at block_code. Its first instruction must take JUMP_BYTES or more. */
struct block *block_begin(uint64_t address);
void block_publish(struct block *block); /* once everything that it runs on into is written */

/* A retired block's code starts with a jump to the gate, so whatever leads to it stays valid. */
void block_retire(struct block *block);
void blocks_retire(uint64_t start, uint64_t end);
void block_revive(struct block *block);

/* The counter for runs of a block that a signal cut short after `count` instructions. */
uint32_t block_prefix_counter(const struct block *block, unsigned count);
