#include "base/histogram.h"

#include <glib.h>
#include <stdbool.h>

/* A count that outgrows its cell carries into a second cell, whose bucket has this bit. */
enum {
    CARRY = 1 << (31 - HISTOGRAM_COUNT_BITS)
};

static uint32_t *probe(const struct histogram *histogram, uint32_t bucket)
{
    for (uint32_t i = bucket;; i++) {
        uint32_t *cell = &histogram_cells(histogram)[i & (histogram->capacity - 1U)];
        if (!*cell || *cell >> HISTOGRAM_COUNT_BITS == bucket)
            return cell;
    }
}

static void grow(struct histogram *histogram)
{
    struct histogram grown = {.capacity = (uint16_t)MAX(2 * histogram->capacity, HISTOGRAM_OWN_CELLS),
                              .used = histogram->used};
    if (grown.capacity > HISTOGRAM_OWN_CELLS)
        grown.cells = g_new0(uint32_t, grown.capacity);
    for (size_t i = 0; i < histogram->capacity; i++)
        if (histogram_cells(histogram)[i])
            *probe(&grown, histogram_cells(histogram)[i] >> HISTOGRAM_COUNT_BITS) = histogram_cells(histogram)[i];
    histogram_clear(histogram);
    *histogram = grown;
}

void histogram_add_to_bucket(struct histogram *histogram, uint32_t bucket, uint32_t count)
{
    if (4 * histogram->used >= 3 * histogram->capacity)
        grow(histogram);
    uint32_t *cell = probe(histogram, bucket);
    histogram->used += !*cell;
    count += *cell & HISTOGRAM_FULL_COUNT;
    bool carries = count > HISTOGRAM_FULL_COUNT;
    *cell = bucket << HISTOGRAM_COUNT_BITS | (carries ? count - HISTOGRAM_FULL_COUNT : count);
    if (carries && !(bucket & CARRY))
        histogram_add_to_bucket(histogram, bucket | CARRY, 1);
}

void histogram_merge(struct histogram *sum, const struct histogram *other)
{
    for (size_t i = 0; i < other->capacity; i++)
        if (histogram_cells(other)[i])
            histogram_add_to_bucket(sum, histogram_cells(other)[i] >> HISTOGRAM_COUNT_BITS,
                                    histogram_cells(other)[i] & HISTOGRAM_FULL_COUNT);
}

static uint64_t middle_of(uint32_t bucket)
{
    unsigned shift = MAX(bucket >> HISTOGRAM_STEP_BITS, 1) - 1;
    return ((uint64_t)(bucket - (shift << HISTOGRAM_STEP_BITS)) << shift) + ((UINT64_C(1) << shift) - 1) / 2;
}

static uint64_t count_up_to(const struct histogram *histogram, uint32_t last_bucket)
{
    uint64_t count = 0;
    for (size_t i = 0; i < histogram->capacity; i++) {
        uint32_t bucket = histogram_cells(histogram)[i] >> HISTOGRAM_COUNT_BITS;
        if ((bucket & ~CARRY) <= last_bucket)
            count += (uint64_t)(histogram_cells(histogram)[i] & HISTOGRAM_FULL_COUNT) *
                     (bucket & CARRY ? HISTOGRAM_FULL_COUNT : 1);
    }
    return count;
}

uint64_t histogram_count_below(const struct histogram *histogram, uint64_t limit)
{
    return limit ? count_up_to(histogram, histogram_bucket(limit - 1)) : 0;
}

uint64_t histogram_percentile(const struct histogram *histogram, double share)
{
    uint32_t low = 0;
    uint32_t high = histogram_bucket(UINT64_MAX);
    double wanted = share * (double)count_up_to(histogram, high);
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if ((double)count_up_to(histogram, middle) < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return middle_of(low);
}

void histogram_clear(struct histogram *histogram)
{
    if (histogram->capacity > HISTOGRAM_OWN_CELLS)
        g_free(histogram->cells);
    *histogram = (struct histogram){0};
}
