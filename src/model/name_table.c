#include "model/name_table.h"

#include "base/order.h"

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
    size_t rank = BISECT(i, table->ranges.count, compare_ranges(&table->ranges.items[i], &wanted) <= 0);
    const struct named_range *range = rank ? &table->ranges.items[rank - 1] : NULL;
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
