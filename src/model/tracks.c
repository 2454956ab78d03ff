#include "model/tracks.h"

enum {
    REUSED_DEPTHS = 256 /* so that the search stays short */
};

int slice_compare_starts(const void *left, const void *right)
{
    const struct slice *a = left;
    const struct slice *b = right;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(b->end_ns, a->end_ns);
}

void slices_stack(struct slice *slices, size_t count)
{
    VEC(uint64_t) ends = {0};
    if (count)
        qsort(slices, count, sizeof *slices, slice_compare_starts);
    for (size_t i = 0; i < count; i++) {
        struct slice *slice = &slices[i];
        while (ends.count && ends.items[ends.count - 1] <= slice->start_ns)
            ends.count--;
        size_t depth = 0;
        while (depth < MIN(ends.count, REUSED_DEPTHS) && ends.items[depth] > slice->start_ns)
            depth++;
        slice->depth = (uint32_t)(depth < REUSED_DEPTHS ? depth : ends.count);
        vec_extend_to(&ends, (size_t)slice->depth + 1);
        ends.items[slice->depth] = slice->end_ns;
    }
    vec_clear(&ends);
}
