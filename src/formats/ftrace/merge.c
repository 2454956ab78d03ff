#include "formats/ftrace/merge.h"

#include "base/heap.h"

static inline bool is_before(const struct merge_entry *left, const struct merge_entry *right)
{
    if (G_UNLIKELY(left->time_ns == right->time_ns))
        return left->stream->rank < right->stream->rank;
    return left->time_ns < right->time_ns;
}

void merge_add(struct merge *merge, struct event_stream *stream)
{
    struct merge_entry entry = {stream->time_ns, stream};
    vec_push(&merge->heap, entry);
    struct merge_entry *heap = merge->heap.items;
    size_t place = merge->heap.count - 1;
    for (; place && is_before(&entry, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = entry;
}

static inline void deliver_first(struct merge *merge)
{
    struct merge_entry *heap = merge->heap.items, entry = heap[0];
    if (entry.stream->advance(entry.stream))
        entry.time_ns = entry.stream->time_ns;
    else
        entry = heap[--merge->heap.count];
    HEAP_SINK(heap, merge->heap.count, 0, entry, is_before);
}

void merge_deliver_before(struct merge *merge, uint64_t time_ns)
{
    while (merge->heap.count && merge->heap.items[0].time_ns < time_ns)
        deliver_first(merge);
}

void merge_finish(struct merge *merge)
{
    while (merge->heap.count)
        deliver_first(merge);
    vec_clear(&merge->heap);
}
