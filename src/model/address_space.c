#include "model/address_space.h"

size_t address_space_rank(const struct address_space *space, uint64_t address)
{
    size_t low = 0;
    for (size_t high = space->mappings.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (space->mappings.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct mapping *address_space_search(struct address_space *space, uint64_t address)
{
    size_t index = address_space_rank(space, address);
    if (index == space->mappings.count || space->mappings.items[index].start > address)
        return NULL;
    space->last_hit = index;
    return &space->mappings.items[index];
}

void address_space_map(struct address_space *space, const struct mapping *mapping)
{
    if (mapping->end <= mapping->start)
        return;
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

void address_space_copy(struct address_space *to, const struct address_space *from)
{
    to->mappings.count = 0;
    vec_reserve(&to->mappings, from->mappings.count);
    VEC_EACH(mapping, &from->mappings)
        vec_push(&to->mappings, *mapping);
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
