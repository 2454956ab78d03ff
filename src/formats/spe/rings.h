/* The SPE rings of a recording as one stream of samples in time order. Threads decode each ring a block ahead, so
 * memory does not depend on the length of the trace. */
#pragma once

#include "formats/spe/meaning.h"
#include "formats/spe/metadata.h"

/* Whose ring it is. */
struct spe_ring_owner {
    uint32_t cpu; /* UINT32_MAX for a thread's */
    int32_t tid;
    const struct spe_sources *sources;
    uint64_t period;
    uint32_t event; /* the caller's number for it */
};

typedef void spe_taker(struct spe_sample *sample, const struct spe_ring_owner *owner, void *context);

struct spe_rings;

/* With `is_mapped`, the bytes are a file's, whose pages are given back once they are decoded. */
struct spe_rings *spe_rings_new(bool is_mapped, spe_taker *take, void *context);
void spe_rings_free(struct spe_rings *rings); /* accepts NULL */

/* Finds or adds a ring, whose owner the caller fills in, and gives it `bytes`, which are borrowed. */
struct spe_ring_owner *spe_rings_add(struct spe_rings *rings, uint32_t index, const uint8_t *bytes, size_t size,
                                     uint64_t offset, bool *is_new);

/* After the last piece has been added. */
void spe_rings_start(struct spe_rings *rings, const struct spe_clock *clock);

/* Hands over the samples that are earlier than `time_ns`. UINT64_MAX takes all, even those without a time. */
void spe_rings_deliver(struct spe_rings *rings, uint64_t time_ns);

/* Hands over samples without a time, if their bytes lie before `place`. */
void spe_rings_deliver_untimed(struct spe_rings *rings, const uint8_t *place);

double spe_rings_progress(const struct spe_rings *rings);
struct spe_damage spe_rings_damage(const struct spe_rings *rings); /* once all has been delivered */
