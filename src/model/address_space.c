#include "model/address_space.h"

#include "base/order.h"

size_t address_space_rank(const struct address_space *space, uint64_t address)
{
    return BISECT(i, space->mappings.count, space->mappings.items[i].end <= address);
}

const struct mapping *address_space_search(struct address_space *space, uint64_t address)
{
    size_t index = address_space_rank(space, address);
    if (index == space->mappings.count || space->mappings.items[index].start > address)
        return NULL;
    space->last_hit = index;
    return &space->mappings.items[index];
}

void address_space_clear(struct address_space *space)
{
    if (!space->owners || --*space->owners == 0) {
        g_free(space->owners);
        g_free(space->mappings.items);
    }
    *space = (struct address_space){0};
}

static void own_mappings(struct address_space *space)
{
    if (!space->owners || *space->owners == 1)
        return;
    --*space->owners;
    space->owners = NULL;
    space->mappings.items = g_memdup2(space->mappings.items, space->mappings.count * sizeof *space->mappings.items);
    space->mappings.capacity = space->mappings.count;
}

void address_space_map(struct address_space *space, const struct mapping *mapping)
{
    if (mapping->end <= mapping->start)
        return;
    own_mappings(space);
    size_t count = space->mappings.count;
    vec_reserve(&space->mappings, count + 2);
    struct mapping *items = space->mappings.items;
    size_t first = address_space_rank(space, mapping->start);
    size_t after = first;
    while (after < count && items[after].start < mapping->end)
        after++;

    struct mapping pieces[3];
    size_t piece_count = 0;
    if (first < after && items[first].start < mapping->start) {
        pieces[piece_count] = items[first];
        pieces[piece_count++].end = mapping->start;
    }
    pieces[piece_count++] = *mapping;
    if (first < after && items[after - 1].end > mapping->end) {
        struct mapping rest = items[after - 1];
        rest.module_address += mapping->end - rest.start;
        rest.start = mapping->end;
        pieces[piece_count++] = rest;
    }
    memmove(items + first + piece_count, items + after, (count - after) * sizeof *items);
    memcpy(items + first, pieces, piece_count * sizeof *items);
    space->mappings.count = count - (after - first) + piece_count;
}

void address_space_copy(struct address_space *to, struct address_space *from)
{
    if (to == from)
        return;
    address_space_clear(to);
    if (!from->owners)
        from->owners = g_memdup2(&(size_t){1}, sizeof *from->owners);
    ++*from->owners;
    *to = *from;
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
