#include "analysis/ordered_rows.h"

static int compare_rows(const void *left, const void *right)
{
    const struct ordered_row *a = left;
    const struct ordered_row *b = right;
    return a->group != b->group     ? COMPARE(a->group, b->group)
           : a->weight != b->weight ? COMPARE(b->weight, a->weight)
           : a->tie != b->tie       ? COMPARE(a->tie, b->tie)
                                    : COMPARE(a->id, b->id);
}

void ordered_rows_rank(ordered_rows *rows, const struct view *view, struct table *table)
{
    vec_sort(rows, compare_rows);
    size_t kept = 0;
    size_t in_group = 0;
    uint64_t group = 0;
    VEC_EACH(row, rows) {
        in_group = row->group == group ? in_group + 1 : 1;
        group = row->group;
        if (!view->top || in_group <= view->top)
            rows->items[kept++] = *row;
    }
    table->omitted_rows += rows->count - kept;
    rows->count = kept;
}
