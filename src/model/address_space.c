#include "model/address_space.h"

#include "base/order.h"

enum {
    MOST_IN_BLOCK = 256
};

static const struct mapping *last_of(const struct mapping_block *block)
{
    return &block->mappings.items[block->mappings.count - 1];
}

/* The first block that reaches past `address`, or else the last. The space must not be empty. */
static size_t block_for(const struct address_space *space, uint64_t address)
{
    return BISECT(i, space->blocks.count - 1, last_of(space->blocks.items[i])->end <= address);
}

/* How many of its mappings end by `address`. */
static size_t rank_in(const struct mapping_block *block, uint64_t address)
{
    return BISECT(i, block->mappings.count, block->mappings.items[i].end <= address);
}

void address_space_neighbours(const struct address_space *space, uint64_t address, const struct mapping *neighbours[2])
{
    neighbours[0] = neighbours[1] = NULL;
    if (!space->blocks.count)
        return;
    size_t index = block_for(space, address);
    const struct mapping_block *block = space->blocks.items[index];
    size_t rank = rank_in(block, address);
    if (rank < block->mappings.count)
        neighbours[0] = &block->mappings.items[rank];
    if (rank || index)
        neighbours[1] = rank ? &block->mappings.items[rank - 1] : last_of(space->blocks.items[index - 1]);
}

const struct mapping *address_space_search(struct address_space *space, uint64_t address)
{
    const struct mapping *neighbours[2];
    address_space_neighbours(space, address, neighbours);
    if (!neighbours[0] || neighbours[0]->start > address)
        return NULL;
    return space->last_hit = neighbours[0];
}

static struct mapping_block *block_new(const struct mapping *mappings, size_t count)
{
    struct mapping_block block = {{g_memdup2(mappings, count * sizeof *mappings), count, count}, .owners = 1};
    return g_memdup2(&block, sizeof block);
}

static void block_release(struct mapping_block *block)
{
    if (--block->owners)
        return;
    vec_clear(&block->mappings);
    g_free(block);
}

void address_space_clear(struct address_space *space)
{
    VEC_EACH(block, &space->blocks)
        block_release(*block);
    vec_clear(&space->blocks);
    space->last_hit = NULL;
}

static struct mapping_block *own_block(struct address_space *space, size_t index)
{
    struct mapping_block *block = space->blocks.items[index];
    if (block->owners > 1) {
        block->owners--;
        space->blocks.items[index] = block_new(block->mappings.items, block->mappings.count);
    }
    return space->blocks.items[index];
}

/* Takes the mapping's addresses from those in the block and, if `is_added`, puts it in their place. */
static void make_way(struct mapping_block *block, const struct mapping *mapping, bool is_added)
{
    size_t count = block->mappings.count;
    vec_reserve(&block->mappings, count + 2);
    struct mapping *items = block->mappings.items;
    size_t first = rank_in(block, mapping->start);
    size_t after = first;
    while (after < count && items[after].start < mapping->end)
        after++;

    struct mapping pieces[3];
    size_t piece_count = 0;
    if (first < after && items[first].start < mapping->start) {
        pieces[piece_count] = items[first];
        pieces[piece_count++].end = mapping->start;
    }
    if (is_added)
        pieces[piece_count++] = *mapping;
    if (first < after && items[after - 1].end > mapping->end) {
        struct mapping rest = items[after - 1];
        rest.module_address += mapping->end - rest.start;
        rest.start = mapping->end;
        pieces[piece_count++] = rest;
    }
    memmove(items + first + piece_count, items + after, (count - after) * sizeof *items);
    memcpy(items + first, pieces, piece_count * sizeof *items);
    block->mappings.count = count - (after - first) + piece_count;
}

static void split_block(struct address_space *space, size_t index)
{
    struct mapping_block *block = space->blocks.items[index];
    size_t kept = block->mappings.count / 2;
    vec_push(&space->blocks, NULL);
    struct mapping_block **next = space->blocks.items + index + 1;
    memmove(next + 1, next, (space->blocks.count - index - 2) * sizeof(struct mapping_block *));
    *next = block_new(block->mappings.items + kept, block->mappings.count - kept);
    block->mappings.count = kept;
}

static void clear_later_blocks(struct address_space *space, size_t first, const struct mapping *mapping)
{
    struct mapping_block **blocks = space->blocks.items;
    size_t after = first;
    while (after < space->blocks.count && last_of(blocks[after])->end <= mapping->end)
        block_release(blocks[after++]);
    if (after < space->blocks.count && blocks[after]->mappings.items->start < mapping->end)
        make_way(own_block(space, after), mapping, false);
    memmove(blocks + first, blocks + after, (space->blocks.count - after) * sizeof(struct mapping_block *));
    space->blocks.count -= after - first;
}

void address_space_map(struct address_space *space, const struct mapping *mapping)
{
    if (mapping->end <= mapping->start)
        return;
    space->last_hit = NULL;
    if (!space->blocks.count) {
        vec_push(&space->blocks, block_new(mapping, 1));
        return;
    }
    size_t index = block_for(space, mapping->start);
    struct mapping_block *block = own_block(space, index);
    if (last_of(block)->end < mapping->end)
        clear_later_blocks(space, index + 1, mapping);
    make_way(block, mapping, true);
    if (block->mappings.count > MOST_IN_BLOCK)
        split_block(space, index);
}

void address_space_copy(struct address_space *to, const struct address_space *from)
{
    if (to == from)
        return;
    address_space_clear(to);
    vec_reserve(&to->blocks, from->blocks.count);
    VEC_EACH(block, &from->blocks) {
        (*block)->owners++;
        vec_push(&to->blocks, *block);
    }
}

static bool find_code(void *space, uint64_t address, struct code_region *region)
{
    const struct mapping *mapping = address_space_find(space, address);
    if (mapping)
        *region = (struct code_region){.start = mapping->start,
                                       .end = mapping->end,
                                       .file_offset = mapping->module_address,
                                       .table = module_unwind_table(mapping->module),
                                       .generated = mapping->module->kind == MODULE_GENERATED};
    return mapping != NULL;
}

struct code_finder address_space_code_finder(struct address_space *space)
{
    return (struct code_finder){.find = find_code, .context = space};
}
