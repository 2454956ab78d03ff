#include "model/name_table.h"

void name_table_add(struct name_table *table, uint64_t start, uint64_t size, uint64_t since_ns,
                    const struct symbol_answer *answer)
{
    bool is_in_order = !table->ranges.count || table->ranges.items[table->ranges.count - 1].start < start;
    table->is_sorted = (table->is_sorted || !table->ranges.count) && is_in_order;
    vec_push(&table->ranges, (struct named_range){start, size, since_ns, answer->function_start,
                                                  (uint32_t)table->frames.count, (uint32_t)answer->frame_count});
    for (size_t i = 0; i < answer->frame_count; i++) {
        vec_push(&table->frames, answer->frames[i]);
        table->has_source |= answer->frames[i].line != 0;
    }
}

static int compare_ranges(const void *left, const void *right)
{
    const struct named_range *a = left;
    const struct named_range *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->since_ns, b->since_ns);
}

bool name_table_lookup(struct name_table *table, uint64_t address, uint64_t time_ns, struct symbol_answer *answer)
{
    if (!table->is_sorted)
        vec_sort(&table->ranges, compare_ranges);
    table->is_sorted = true;

    const struct named_range wanted = {.start = address, .since_ns = time_ns};
    size_t low = 0;
    for (size_t high = table->ranges.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_ranges(&table->ranges.items[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct named_range *range = low ? &table->ranges.items[low - 1] : NULL;
    if (!range || address - range->start >= range->size || !range->frame_count)
        return false;
    *answer = (struct symbol_answer){table->frames.items + range->first_frame, range->frame_count,
                                     .function_start = range->function_start};
    return true;
}

void name_table_clear(struct name_table *table)
{
    vec_clear(&table->ranges);
    vec_clear(&table->frames);
}
