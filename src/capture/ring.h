/* The buffer through which the kernel hands over one CPU's records. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring {
    struct perf_event_mmap_page *control; /* NULL until it is mapped */
    size_t size;                          /* of the data: a power of two, and whole pages */
    int fd;                               /* borrowed */
};

bool ring_map(struct ring *ring, int fd, size_t size); /* sets errno on failure */
bool ring_fail_for_memory(GError **error);             /* when not even the smallest could be mapped */
void ring_unmap(struct ring *ring);

/* Each record lasts only for its call. */
void ring_drain(struct ring *ring, void (*take)(const uint8_t *record, void *context), void *context);
