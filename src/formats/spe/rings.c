#include "formats/spe/rings.h"

#include "base/file.h"
#include "base/heap.h"
#include "base/id_map.h"
#include "base/radix_sort.h"

enum {
    LARGEST_BLOCK = 4096, /* samples */
    SMALLEST_BLOCK = 16,
    ALL_BLOCKS = 128 << 10,
    MAX_THREADS = 8, /* more would only wait for the thread that adds the samples up */
    LEAST_PARALLEL_BYTES = 1 << 20,
    RESIDENT_BYTES = 32 << 20,
    FAULT_AROUND_BYTES = 64 << 10, /* what the kernel maps, however little is read */
};

#define UNTIMED (UINT64_MAX - 1)

struct piece {
    uint64_t offset; /* in the ring's stream */
    const uint8_t *bytes;
    size_t size;
};

struct block {
    VEC(struct spe_sample) samples;  /* none after the last */
    const uint8_t *lowest, *highest; /* the bytes that it came from lie between these */
    size_t bytes, pieces;
};

struct ring {
    struct spe_ring_owner owner;
    struct block current;
    size_t next_sample;

    /* These belong to a worker while `is_decoding`. */
    bool is_decoding;
    struct block ahead;
    VEC(struct piece) pieces;
    size_t next_piece;
    struct spe_decoder decoder;
    uint64_t latest_ns;
};

struct waiting_ring {
    uint64_t time_ns; /* of its next sample */
    struct ring *ring;
};

struct spe_rings {
    spe_taker *take;
    void *context;
    struct spe_clock clock;
    VEC(struct ring *) rings;
    struct id_map by_index;
    VEC(struct waiting_ring) heap;
    size_t block_size;
    GThreadPool *workers; /* NULL for a trace that is too short to gain from them */
    GMutex lock;
    GCond decoded;

    bool is_mapped;
    uint64_t all_bytes, done_bytes;
    struct block resident; /* the extent of those whose pages have not been given back */
};

struct spe_rings *spe_rings_new(bool is_mapped, spe_taker *take, void *context)
{
    struct spe_rings *rings = g_new(struct spe_rings, 1);
    *rings = (struct spe_rings){.take = take, .context = context, .is_mapped = is_mapped};
    g_mutex_init(&rings->lock);
    g_cond_init(&rings->decoded);
    return rings;
}

void spe_rings_free(struct spe_rings *rings)
{
    if (!rings)
        return;
    if (rings->workers)
        g_thread_pool_free(rings->workers, TRUE, TRUE);
    VEC_EACH(ring, &rings->rings) {
        vec_clear(&(*ring)->current.samples);
        vec_clear(&(*ring)->ahead.samples);
        vec_clear(&(*ring)->pieces);
        g_free(*ring);
    }
    vec_clear(&rings->rings);
    vec_clear(&rings->heap);
    id_map_clear(&rings->by_index);
    g_mutex_clear(&rings->lock);
    g_cond_clear(&rings->decoded);
    g_free(rings);
}

struct spe_ring_owner *spe_rings_add(struct spe_rings *rings, uint32_t index, const uint8_t *bytes, size_t size,
                                     uint64_t offset, bool *is_new)
{
    uint32_t id = id_map_intern(&rings->by_index, index, 0, rings->rings.count);
    if ((*is_new = id == rings->rings.count))
        vec_push(&rings->rings, g_new0(struct ring, 1));
    struct ring *ring = rings->rings.items[id];
    vec_push(&ring->pieces, (struct piece){offset, bytes, size});
    rings->all_bytes += size;
    return &ring->owner;
}

static void widen(struct block *block, const uint8_t *lowest, const uint8_t *highest, size_t bytes)
{
    block->lowest = block->bytes ? MIN(block->lowest, lowest) : lowest;
    block->highest = block->bytes ? MAX(block->highest, highest) : highest;
    block->bytes += bytes;
}

static uint64_t time_of(const struct spe_rings *rings, const struct spe_record *record)
{
    return spe_record_has(record, SPE_TIMESTAMP) ? spe_clock_ns(&rings->clock, record->payloads[SPE_TIMESTAMP]) : 0;
}

/* Times never go back in a ring. One that damage has changed would hold up all that follow, or stretch the run. */
static void mend_times(const struct spe_rings *rings, struct ring *ring)
{
    struct spe_decoder rest = ring->decoder;
    struct spe_record record;
    uint64_t after_block_ns = spe_decode(&rest, &record) ? time_of(rings, &record) : 0;
    const struct spe_sample *end = ring->ahead.samples.items + ring->ahead.samples.count;
    VEC_EACH(sample, &ring->ahead.samples) {
        uint64_t next_ns = sample + 1 < end ? sample[1].time_ns : after_block_ns;
        if (sample->time_ns > next_ns && next_ns >= ring->latest_ns && next_ns)
            sample->time_ns = next_ns;
        else if (!sample->time_ns || (sample->time_ns < ring->latest_ns && next_ns >= ring->latest_ns))
            sample->time_ns = ring->latest_ns;
        ring->latest_ns = sample->time_ns;
    }
}

static void decode_ahead(const struct spe_rings *rings, struct ring *ring)
{
    struct block *block = &ring->ahead;
    struct spe_decoder *decoder = &ring->decoder;
    block->samples.count = block->bytes = block->pieces = 0;
    while (block->samples.count < rings->block_size) {
        if (decoder->next == decoder->end) {
            /* Samples without a time are placed by their piece. */
            if (ring->next_piece == ring->pieces.count || (block->samples.count && !block->samples.items[0].time_ns))
                break;
            const struct piece *piece = &ring->pieces.items[ring->next_piece++];
            spe_decoder_feed(decoder, piece->bytes, piece->size, piece->offset);
            block->pieces++;
        }
        const uint8_t *start = decoder->next;
        for (struct spe_record record; block->samples.count < rings->block_size && spe_decode(decoder, &record);) {
            vec_reserve(&block->samples, block->samples.count + 1);
            struct spe_sample *sample = &block->samples.items[block->samples.count++];
            spe_interpret(&record, ring->owner.sources, sample);
            sample->time_ns = time_of(rings, &record);
        }
        widen(block, start, decoder->next, (size_t)(decoder->next - start));
    }
    if (block->samples.count)
        mend_times(rings, ring);
}

static void work(void *task, void *context)
{
    struct spe_rings *rings = context;
    struct ring *ring = task;
    decode_ahead(rings, ring);
    g_mutex_lock(&rings->lock);
    ring->is_decoding = false;
    g_cond_signal(&rings->decoded);
    g_mutex_unlock(&rings->lock);
}

static void ask_for_block(struct spe_rings *rings, struct ring *ring)
{
    if ((ring->is_decoding = rings->workers))
        g_thread_pool_push(rings->workers, ring, NULL);
    else
        decode_ahead(rings, ring);
}

static void give_back_pages(struct spe_rings *rings, const struct block *block)
{
    struct block *resident = &rings->resident;
    rings->done_bytes += block->bytes;
    if (!rings->is_mapped || !block->bytes)
        return;
    widen(resident, block->lowest, block->highest, block->bytes + block->pieces * FAULT_AROUND_BYTES);
    if (resident->bytes > RESIDENT_BYTES) {
        file_give_back_pages(resident->lowest, resident->highest);
        resident->bytes = 0;
    }
}

/* False at the end of the ring. */
static bool take_block(struct spe_rings *rings, struct ring *ring)
{
    g_mutex_lock(&rings->lock);
    while (ring->is_decoding)
        g_cond_wait(&rings->decoded, &rings->lock);
    g_mutex_unlock(&rings->lock);
    struct block spent = ring->current;
    ring->current = ring->ahead;
    ring->ahead = spent;
    ring->next_sample = 0;
    give_back_pages(rings, &ring->current);
    if (ring->current.samples.count)
        ask_for_block(rings, ring);
    return ring->current.samples.count;
}

/* UINT64_MAX at the end of the ring. */
static inline uint64_t next_time(struct spe_rings *rings, struct ring *ring)
{
    if (ring->next_sample == ring->current.samples.count && !take_block(rings, ring))
        return UINT64_MAX;
    const struct spe_sample *sample = &ring->current.samples.items[ring->next_sample];
    __builtin_prefetch(sample + 4); /* another core has written it, and there are too many rings for the prefetcher */
    return MIN(sample->time_ns - 1, UNTIMED - 1) + 1;
}

static inline bool is_due_before(const struct waiting_ring *left, const struct waiting_ring *right)
{
    return left->time_ns < right->time_ns;
}

void spe_rings_start(struct spe_rings *rings, const struct spe_clock *clock)
{
    rings->clock = *clock;
    rings->block_size = CLAMP(ALL_BLOCKS / MAX(rings->rings.count, 1), SMALLEST_BLOCK, LARGEST_BLOCK);
    int threads = (int)MIN(MIN(g_get_num_processors() - 1, rings->rings.count), MAX_THREADS);
    if (threads && rings->all_bytes >= LEAST_PARALLEL_BYTES)
        rings->workers = g_thread_pool_new(work, rings, threads, TRUE, NULL);
    VEC_EACH(ring, &rings->rings) {
        vec_sort_by_key(&(*ring)->pieces);
        ask_for_block(rings, *ring);
    }
    VEC_EACH(ring, &rings->rings) {
        struct waiting_ring waiting = {next_time(rings, *ring), *ring};
        vec_push(&rings->heap, waiting);
    }
    vec_sort_by_key(&rings->heap);
}

static inline void deliver_next(struct spe_rings *rings, struct waiting_ring *waiting)
{
    struct ring *ring = waiting->ring;
    rings->take(&ring->current.samples.items[ring->next_sample++], &ring->owner, rings->context);
    waiting->time_ns = next_time(rings, ring);
}

void spe_rings_deliver(struct spe_rings *rings, uint64_t time_ns)
{
    while (rings->heap.count && rings->heap.items->time_ns < time_ns) {
        deliver_next(rings, rings->heap.items);
        HEAP_SINK(rings->heap.items, rings->heap.count, 0, rings->heap.items[0], is_due_before);
    }
}

void spe_rings_deliver_untimed(struct spe_rings *rings, const uint8_t *place)
{
    VEC_EACH(waiting, &rings->heap)
        while (waiting->time_ns == UNTIMED && waiting->ring->current.lowest < place)
            deliver_next(rings, waiting);
    vec_sort_by_key(&rings->heap);
}

double spe_rings_progress(const struct spe_rings *rings)
{
    return rings->all_bytes ? (double)rings->done_bytes / (double)rings->all_bytes : 1;
}

struct spe_damage spe_rings_damage(const struct spe_rings *rings)
{
    struct spe_damage sum = {0};
    VEC_EACH(ring, &rings->rings) {
        sum.invalid_packets += (*ring)->decoder.damage.invalid_packets;
        sum.dropped_records += (*ring)->decoder.damage.dropped_records;
    }
    return sum;
}
