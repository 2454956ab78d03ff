/* Puts records into time order. They come a CPU at a time, in rounds that each visit every CPU, so whatever is no later
 * than the previous round's last record can be delivered. A zeroed queue with `deliver` set is ready. */
#pragma once

#include "base/vec.h"

#include <stdint.h>

struct queued_record {
    uint64_t time_ns;
    const uint8_t *record;
};

struct order_run {
    uint64_t time_ns; /* of `next` */
    uint32_t next;
    uint32_t end;
};

struct held_block {
    void *memory;
    size_t size;
    uint64_t latest_ns;
};

struct order {
    void (*deliver)(const uint8_t *record, void *context);
    void *context;
    VEC(struct queued_record) queue;
    VEC(struct order_run) runs;
    VEC(struct held_block) blocks;
    size_t held_bytes;
    uint64_t latest_ns;
    uint64_t round_latest_ns;
};

enum {
    ORDER_MAX_RECORDS = 1 << 20
};

/* For files without rounds: delivers the earlier half. */
void order_make_room(struct order *order);

/* A record without a time is delivered at once. */
static inline void order_push(struct order *order, uint64_t time_ns, const uint8_t *record)
{
    if (!time_ns) {
        order->deliver(record, order->context);
        return;
    }
    vec_push(&order->queue, (struct queued_record){time_ns, record});
    order->latest_ns = MAX(order->latest_ns, time_ns);
    if (order->queue.count >= ORDER_MAX_RECORDS)
        order_make_room(order);
}

/* Takes memory that records pushed so far lie in, and frees it when they have been delivered. */
void order_hold(struct order *order, void *memory, size_t size);

void order_end_round(struct order *order);
void order_finish(struct order *order); /* delivers the rest and frees everything */
