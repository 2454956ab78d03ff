/* The second buffer of a ring, into which the hardware writes its trace. */
#pragma once

#include "capture/ring.h"

struct aux_ring {
    struct perf_event_mmap_page *control; /* the ring's; NULL until this is mapped */
    uint8_t *bytes;
    size_t size; /* a power of two, and at least two pages */
};

/* What has been written and not yet released. It is in two parts where it wraps. */
struct aux_bytes {
    uint64_t offset; /* since the start of the trace */
    const uint8_t *parts[2];
    size_t sizes[2];
};

/* `fd` is the tracing event's, and writes to `ring`. Sets errno on failure. */
bool aux_ring_map(struct aux_ring *aux, const struct ring *ring, int fd, size_t size);
void aux_ring_unmap(struct aux_ring *aux);

bool aux_ring_peek(const struct aux_ring *aux, struct aux_bytes *bytes); /* false if there is nothing */
void aux_ring_release(struct aux_ring *aux, const struct aux_bytes *bytes);
