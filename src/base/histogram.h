/* A distribution whose percentiles are exact below 128 and good to 1% above. It takes a few bytes for each bucket that
 * is used, so there can be one for every instruction. A zeroed histogram is empty. */
#pragma once

#include <stdint.h>

enum {
    HISTOGRAM_OWN_CELLS = 2,
    HISTOGRAM_STEP_BITS = 6,
    HISTOGRAM_COUNT_BITS = 19,
    HISTOGRAM_FULL_COUNT = (1 << HISTOGRAM_COUNT_BITS) - 1,
};

/* A hash table of cells, each a bucket and its count; 0 is a free cell. */
struct histogram {
    union {
        uint32_t *cells;
        uint32_t own_cells[HISTOGRAM_OWN_CELLS]; /* most histograms of a large program need no more */
    };
    uint16_t capacity; /* a power of two */
    uint16_t used;
};

static inline uint32_t *histogram_cells(const struct histogram *histogram)
{
    return histogram->capacity > HISTOGRAM_OWN_CELLS ? histogram->cells : (uint32_t *)histogram->own_cells;
}

static inline uint32_t histogram_bucket(uint64_t value)
{
    unsigned shift = 63 - HISTOGRAM_STEP_BITS - (unsigned)__builtin_clzll(value | 1U << HISTOGRAM_STEP_BITS);
    return (shift << HISTOGRAM_STEP_BITS) + (uint32_t)(value >> shift);
}

void histogram_add_to_bucket(struct histogram *histogram, uint32_t bucket, uint32_t count);

static inline __attribute__((always_inline)) void histogram_prefetch(const struct histogram *histogram, uint64_t value)
{
    if (histogram->capacity)
        __builtin_prefetch(&histogram_cells(histogram)[histogram_bucket(value) & (histogram->capacity - 1U)]);
}

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
    uint32_t bucket = histogram_bucket(value);
    if (histogram->capacity) {
        uint32_t *cell = &histogram_cells(histogram)[bucket & (histogram->capacity - 1U)];
        if (*cell - (bucket << HISTOGRAM_COUNT_BITS) - 1 < HISTOGRAM_FULL_COUNT - 1) {
            ++*cell;
            return;
        }
    }
    histogram_add_to_bucket(histogram, bucket, 1);
}

void histogram_merge(struct histogram *sum, const struct histogram *other);

/* How many values are less than `limit`. It is exact if that has at most 7 significant bits. */
uint64_t histogram_count_below(const struct histogram *histogram, uint64_t limit);

/* The least value that at least `share` of the values do not exceed; 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, double share);

void histogram_clear(struct histogram *histogram);
