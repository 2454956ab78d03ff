#include "symbols/range_index.h"

#include "base/order.h"
#include "base/radix_sort.h"

/* The last of the first `count` ranges that ends after `address`, counting from 1; or 0. */
static size_t last_ending_after(const struct range *ranges, size_t count, uint64_t address)
{
    while (count && ranges[count - 1].end <= address)
        count = ranges[count - 1].outer_plus_one;
    return count;
}

void range_index_sort(struct range_index *index)
{
    struct range *ranges = index->ranges.items;
    vec_sort_by_key(&index->ranges);
    for (size_t i = 0; i < index->ranges.count; i++)
        ranges[i].outer_plus_one = (uint32_t)last_ending_after(ranges, i, ranges[i].end);
}

size_t range_index_rank(const struct range_index *index, uint64_t address)
{
    return BISECT(i, index->ranges.count, index->ranges.items[i].start <= address);
}

static const struct range *find_among_first(const struct range_index *index, size_t count, uint64_t address)
{
    size_t found = last_ending_after(index->ranges.items, count, address);
    return found ? &index->ranges.items[found - 1] : NULL;
}

const struct range *range_index_find(const struct range_index *index, uint64_t address)
{
    return find_among_first(index, range_index_rank(index, address), address);
}

const struct range *range_index_find_next(const struct range_index *index, const struct range *range, uint64_t address)
{
    return find_among_first(index, (size_t)(range - index->ranges.items), address);
}

void range_index_narrow_to_gap(const struct range_index *index, uint64_t address, uint64_t *start, uint64_t *end)
{
    const struct range *ranges = index->ranges.items;
    size_t rank = range_index_rank(index, address);
    if (rank < index->ranges.count)
        *end = MIN(*end, ranges[rank].start);
    for (; rank; rank = ranges[rank - 1].outer_plus_one)
        *start = MAX(*start, ranges[rank - 1].end);
}

void range_index_clear(struct range_index *index)
{
    vec_clear(&index->ranges);
}
