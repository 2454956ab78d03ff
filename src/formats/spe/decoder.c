#include "formats/spe/decoder.h"

#include "base/cursor.h"

enum header {
    PADDING = 0x00,
    END = 0x01,
    EXTENDED = 0x20,
    EVENTS = 0x42,
    DATA_SOURCE = 0x43,
    OPERATION = 0x48,
    CONTEXT = 0x64,
    TIMESTAMP = 0x71,
    COUNTER = 0x98,
    ADDRESS = 0xb0,
};

enum {
    KNOWN_ADDRESSES = SPE_TOTAL_LATENCY - SPE_PC,
    KNOWN_COUNTERS = SPE_OPERATION - SPE_TOTAL_LATENCY,
    LONGEST_PACKET = 10,
};

enum outcome {
    GOES_ON,
    CLOSES_RECORD,
    INVALID,
};

struct step {
    size_t size;
    enum outcome outcome;
};

/* A packet that comes twice means that a terminator was lost, and that two records would be mixed. */
static inline struct step keep(struct spe_record *record, unsigned packet, uint64_t payload, size_t size)
{
    bool is_repeated = spe_record_has(record, packet);
    record->payloads[packet] = payload;
    record->present |= 1U << packet;
    return (struct step){size, is_repeated ? INVALID : GOES_ON};
}

static inline struct step keep_sized(struct spe_record *record, unsigned packet, const uint8_t *bytes)
{
    unsigned size = 1U << (*bytes >> 4 & 3);
    return keep(record, packet, load_u64(bytes + 1) & UINT64_MAX >> (64 - 8 * size), 1 + size);
}

/* Indexes that are not known here are legal. */
static inline struct step take_address(struct spe_record *record, unsigned index, const uint8_t *payload, size_t size)
{
    return index < KNOWN_ADDRESSES ? keep(record, SPE_PC + index, load_u64(payload), size)
                                   : (struct step){size, GOES_ON};
}

static inline struct step take_counter(struct spe_record *record, unsigned index, const uint8_t *payload, size_t size)
{
    return index < KNOWN_COUNTERS ? keep(record, SPE_TOTAL_LATENCY + index, load_u16(payload), size)
                                  : (struct step){size, GOES_ON};
}

static struct step take_extended(struct spe_record *record, const uint8_t *bytes, uint64_t offset)
{
    unsigned index = (bytes[0] & 3U) << 3 | (bytes[1] & 7U);
    if ((bytes[1] & ~7) == ADDRESS)
        return take_address(record, index, bytes + 2, 10);
    if ((bytes[1] & ~7) == COUNTER)
        return take_counter(record, index, bytes + 2, 4);
    size_t alignment = 2U << (bytes[0] & 3);
    return bytes[1] == PADDING ? (struct step){alignment - offset % alignment, GOES_ON} : (struct step){1, INVALID};
}

/* LONGEST_PACKET bytes must be readable. */
static inline struct step take_packet(struct spe_record *record, const uint8_t *bytes, uint64_t offset)
{
    switch (*bytes) {
    case PADDING:
        return (struct step){load_u64(bytes) ? (size_t)__builtin_ctzll(load_u64(bytes)) / 8 : 8, GOES_ON};
    case END:
        return (struct step){1, CLOSES_RECORD};
    case TIMESTAMP:
        keep(record, SPE_TIMESTAMP, load_u64(bytes + 1), 9);
        return (struct step){9, CLOSES_RECORD};
    case ADDRESS ... ADDRESS + 7:
        return take_address(record, *bytes & 7, bytes + 1, 9);
    case COUNTER ... COUNTER + 7:
        return take_counter(record, *bytes & 7, bytes + 1, 3);
    case OPERATION ... OPERATION + 2:
        return keep(record, SPE_OPERATION, (*bytes & 3U) << 8 | bytes[1], 2);
    case CONTEXT ... CONTEXT + 1:
        return keep(record, SPE_CONTEXT_EL1 + (*bytes & 1), load_u32(bytes + 1), 5);
    case CONTEXT + 2 ... CONTEXT + 3:
        return (struct step){5, GOES_ON};
    case EVENTS:
    case EVENTS + 0x10:
    case EVENTS + 0x20:
    case EVENTS + 0x30:
        return keep_sized(record, SPE_EVENTS, bytes);
    case DATA_SOURCE:
    case DATA_SOURCE + 0x10:
    case DATA_SOURCE + 0x20:
    case DATA_SOURCE + 0x30:
        return keep_sized(record, SPE_DATA_SOURCE, bytes);
    case EXTENDED ... EXTENDED + 3:
        return take_extended(record, bytes, offset);
    default:
        return (struct step){1, INVALID};
    }
}

/* Reads up to a terminator, or to the end. Returns how many packets were invalid; a missing terminator is one. */
static uint64_t gather(struct spe_decoder *decoder, struct spe_record *record)
{
    static const struct spe_record empty;
    const uint8_t *end = decoder->end;
    uint64_t invalid = 0;
    *record = empty;
    for (const uint8_t *next = decoder->next; next < end;) {
        size_t left = (size_t)(end - next);
        uint8_t last_bytes[LONGEST_PACKET];
        const uint8_t *bytes = next;
        if (G_UNLIKELY(left < LONGEST_PACKET))
            bytes = memcpy(memset(last_bytes, PADDING, sizeof last_bytes), next, left);
        struct step step = take_packet(record, bytes, decoder->end_offset - left);
        if (G_UNLIKELY(step.size > left))
            break;
        next += step.size;
        if (step.outcome == CLOSES_RECORD) {
            decoder->next = next;
            return invalid + !spe_record_has(record, SPE_PC) * !invalid;
        }
        invalid += step.outcome == INVALID;
    }
    decoder->next = end;
    return invalid + (record->present && !invalid);
}

bool spe_decode(struct spe_decoder *decoder, struct spe_record *record)
{
    while (decoder->next < decoder->end) {
        uint64_t invalid = gather(decoder, record);
        if (G_LIKELY(!invalid))
            return record->present;
        decoder->damage.invalid_packets += invalid;
        decoder->damage.dropped_records += spe_record_has(record, SPE_PC);
    }
    return false;
}

bool spe_buffer_is(GBytes *bytes)
{
    enum {
        JUDGED_BYTES = 64 << 10,
        INVALID_PER_RECORD = 32,
    };
    size_t size;
    const uint8_t *start = g_bytes_get_data(bytes, &size);
    size = MIN(size, JUDGED_BYTES);
    struct spe_decoder decoder = {0};
    spe_decoder_feed(&decoder, start, size, 0);
    size_t records = 0;
    for (struct spe_record record; spe_decode(&decoder, &record);)
        records += spe_record_has(&record, SPE_OPERATION) && spe_record_has(&record, SPE_EVENTS);
    return records && decoder.damage.invalid_packets <= records * INVALID_PER_RECORD;
}
