/* The SPE side of sampling: an AUX ring on each CPU, whose bytes go to the file as they are. */
#pragma once

#include "capture/aux_ring.h"
#include "capture/feed.h"

struct spe_cpu_ring {
    const struct ring *ring; /* NULL on a CPU without SPE */
    int fd;                  /* borrowed, like `ring` */
    uint32_t cpu;
    struct aux_ring aux;
};

/* A zeroed one has no rings, and does nothing. */
struct spe_capture {
    VEC(struct spe_cpu_ring) rings; /* in the order of the sampler's CPUs */
    unsigned restarts_due;
};

/* For each SPE event that has been connected to a ring. */
void spe_capture_add(struct spe_capture *capture, size_t index, uint32_t cpu, const struct ring *ring, int fd);

/* Maps them all alike, as large as this user may lock. `wanted_bytes` is 0 to choose. */
bool spe_capture_map(struct spe_capture *capture, uint64_t wanted_bytes, GError **error);
void spe_capture_clear(struct spe_capture *capture); /* before the rings are unmapped */

/* Feeds what a reader must know first: the cores, and their counter's tie to the recording's clock. */
void spe_capture_describe(const struct spe_capture *capture, struct feed *feed);

/* `tid` is the thread that is measured, or -1. With `is_last`, even a feed that is far behind gets the bytes. */
void spe_capture_drain(struct spe_capture *capture, struct feed *feed, pid_t tid, bool is_last);

void spe_capture_note(struct spe_capture *capture, const uint8_t *record); /* each of the kernel's */

/* The kernel stops an event whose ring is full. Once a round, this tells whether to enable them again. */
bool spe_capture_needs_restart(struct spe_capture *capture);
