#include "blocks.h"

#include "cache.h"
#include "journal.h"
#include "links.h"
#include "monitor.h"

#define BLOCKS_BYTES (UINT64_C(1) << 30)

enum {
    BUCKET_BITS = 20,
    PAGE_BUCKETS = 1 << 14,
    PREFIX_BUCKETS = 1 << 12,
};

struct prefix {
    struct prefix *next;
    uint32_t key;
    uint32_t counter;
};

static uint32_t last_id;
static uint32_t buckets[1 << BUCKET_BITS];
static uint32_t page_buckets[PAGE_BUCKETS];
static struct prefix *prefixes[PREFIX_BUCKETS];

/* Neighbours share pages of the table, so that a small program touches few. */
static uint32_t *bucket_of(uint64_t address)
{
    return &buckets[(address / 4 + (address >> 21) * 40503) % LENGTH(buckets)];
}

void blocks_start(void)
{
    reserve_memory(BLOCKS_ADDRESS, BLOCKS_BYTES);
}

struct block *block_find(uint64_t address)
{
    for (uint32_t id = LOAD(*bucket_of(address)); id; id = LOAD(block_with_id(id)->next_in_bucket))
        if (block_with_id(id)->address == address)
            return block_with_id(id);
    return NULL;
}

struct block *block_around_code(uint64_t host_address)
{
    uint64_t offset = host_address - (uint64_t)cache;
    struct block *block = block_with_id(BISECT(i, LOAD(last_id), block_with_id(i + 1)->code <= offset));
    return offset - block->code < block->code_size ? block : NULL;
}

const struct block_record *block_record_of(const struct block *block)
{
    return journal_record(block->record);
}

uint64_t block_instruction_address(const struct block *block, unsigned index)
{
    uint64_t address = block->address;
    while (index--)
        address += block_record_of(block)->lengths[index];
    return address;
}

struct block *block_begin(uint64_t address)
{
    if ((last_id + 2) * sizeof(struct block) > BLOCKS_BYTES)
        refuse_for_size();
    cache_check_room();
    /* The head is replaced by one store, which is atomic only within a cache line. */
    unsigned room_in_line = 64 - (uintptr_t)block_code.next % 64;
    if (room_in_line < sizeof(uint64_t))
        emit_nops(&block_code, room_in_line);
    struct block *block = block_with_id(last_id + 1);
    *block = (struct block){.address = address, .code = cache_offset(block_code.next), .first_version = last_id + 1};
    PUBLISH(last_id, last_id + 1);
    return block;
}

static void redirect(const struct block *block, uint32_t to)
{
    volatile uint64_t *head = (uint64_t *)(cache + block->code);
    uint32_t displacement = to - block->code - JUMP_BYTES;
    *head = *head >> 8 * JUMP_BYTES << 8 * JUMP_BYTES | (uint64_t)displacement << 8 | 0xe9;
}

static void unchain(const struct block *block)
{
    uint32_t *id = bucket_of(block->address);
    while (block_with_id(*id) != block)
        id = &block_with_id(*id)->next_in_bucket;
    PUBLISH(*id, block->next_in_bucket);
}

void block_publish(struct block *block)
{
    struct block *previous = block_find(block->address);
    uint32_t *bucket = bucket_of(block->address);
    block->next_in_bucket = *bucket;
    PUBLISH(*bucket, block_id(block));
    if (previous) {
        unchain(previous);
        block->first_version = previous->first_version;
        redirect(previous, block_with_id(block->first_version)->code);
        redirect(block_with_id(block->first_version), block->code);
        return;
    }
    uint32_t *page = &page_buckets[block->address / PAGE_BYTES % PAGE_BUCKETS];
    block->next_in_page = *page;
    *page = block_id(block);
}

void block_retire(struct block *block)
{
    if (block->is_retired)
        return;
    cache_check_room();
    if (!block->retired_exit)
        block->retired_exit =
            cache_offset(emit_exit(link_new((struct link){.kind = LINK_DISPATCH, .target = block->address})));
    block->head = *(uint64_t *)(cache + block->code);
    block->is_retired = true;
    redirect(block, block->retired_exit);
}

void blocks_retire(uint64_t start, uint64_t end)
{
    uint64_t first_page = (start - MIN(start, MAX_BLOCK_BYTES)) / PAGE_BYTES;
    uint64_t pages = MIN((end - 1) / PAGE_BYTES - first_page + 1, PAGE_BUCKETS);
    for (uint64_t page = first_page; page < first_page + pages; page++) {
        for (uint32_t id = page_buckets[page % PAGE_BUCKETS]; id; id = block_with_id(id)->next_in_page) {
            uint64_t address = block_with_id(id)->address;
            if (address >= end || address + MAX_BLOCK_BYTES < start)
                continue;
            struct block *block = block_find(address);
            if (block_instruction_address(block, block_record_of(block)->instruction_count) > start)
                block_retire(block);
        }
    }
}

void block_revive(struct block *block)
{
    volatile uint64_t *head = (uint64_t *)(cache + block->code);
    *head = block->head;
    block->is_retired = false;
}

uint32_t block_prefix_counter(const struct block *block, unsigned count)
{
    uint32_t key = block_id(block) * MAX_BLOCK_INSTRUCTIONS + count;
    struct prefix **bucket = &prefixes[key * EDGE_HASH_FACTOR / 1024 % PREFIX_BUCKETS];
    for (const struct prefix *prefix = *bucket; prefix; prefix = prefix->next)
        if (prefix->key == key)
            return prefix->counter;

    const struct block_record *whole = block_record_of(block);
    struct block_record part = {.head = whole->head, .address = whole->address, .instruction_count = count};
    const struct block_record *record = journal_record(journal_add_block(&part, whole->lengths, NULL));
    struct prefix *prefix = allocate_forever(sizeof *prefix);
    *prefix = (struct prefix){*bucket, key, record->counter};
    *bucket = prefix;
    return prefix->counter;
}
