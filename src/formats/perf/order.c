#include "formats/perf/order.h"

#include "base/heap.h"

#include <stdbool.h>

enum {
    MAX_HELD_BYTES = 512 << 20
};

/* Records with equal times keep the order of the file. */
static inline bool runs_before(const struct order_run *a, const struct order_run *b)
{
    return a->time_ns < b->time_ns || (a->time_ns == b->time_ns && a->next < b->next);
}

/* Each CPU's records are in order already, so this merges the ascending runs of the queue instead of sorting it. */
static void merge_runs(struct order *order, uint64_t limit_ns)
{
    const struct queued_record *queue = order->queue.items;
    order->runs.count = 0;
    for (uint32_t start = 0, end; start < order->queue.count; start = end) {
        for (end = start + 1; end < order->queue.count && queue[end].time_ns >= queue[end - 1].time_ns;)
            end++;
        vec_push(&order->runs, (struct order_run){queue[start].time_ns, start, end});
    }

    struct order_run *heap = order->runs.items;
    size_t count = order->runs.count;
    for (size_t i = count / 2; i-- > 0;)
        HEAP_SINK(heap, count, i, heap[i], runs_before);
    while (count && heap->time_ns <= limit_ns) {
        struct order_run run = *heap;
        order->deliver(queue[run.next].record, order->context);
        if (++run.next < run.end)
            run.time_ns = queue[run.next].time_ns;
        else
            run = heap[--count];
        HEAP_SINK(heap, count, 0, run, runs_before);
    }
}

static void deliver_until(struct order *order, uint64_t limit_ns)
{
    merge_runs(order, limit_ns);
    size_t kept = 0;
    VEC_EACH(entry, &order->queue)
        if (entry->time_ns > limit_ns)
            order->queue.items[kept++] = *entry;
    order->queue.count = kept;

    kept = 0;
    VEC_EACH(block, &order->blocks) {
        if (block->latest_ns > limit_ns && order->queue.count) {
            order->blocks.items[kept++] = *block;
        } else {
            order->held_bytes -= block->size;
            g_free(block->memory);
        }
    }
    order->blocks.count = kept;
}

void order_make_room(struct order *order)
{
    uint64_t limit_ns = order->queue.items[order->queue.count / 2].time_ns;
    deliver_until(order, limit_ns);
    if (order->queue.count > ORDER_MAX_RECORDS * 3 / 4)
        deliver_until(order, UINT64_MAX);
}

void order_hold(struct order *order, void *memory, size_t size)
{
    vec_push(&order->blocks, (struct held_block){memory, size, order->latest_ns});
    order->held_bytes += size;
    if (order->held_bytes > MAX_HELD_BYTES)
        deliver_until(order, order->blocks.items[order->blocks.count / 2].latest_ns);
}

void order_end_round(struct order *order)
{
    deliver_until(order, order->round_latest_ns);
    order->round_latest_ns = order->latest_ns;
}

void order_finish(struct order *order)
{
    deliver_until(order, UINT64_MAX);
    vec_clear(&order->queue);
    vec_clear(&order->runs);
    vec_clear(&order->blocks);
}
