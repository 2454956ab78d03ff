/* The packets of Arm's Statistical Profiling Extension, gathered into records. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The addresses, then the counters, are in the order of their indexes. */
enum spe_packet {
    SPE_PC,
    SPE_BRANCH_TARGET,
    SPE_DATA_ADDRESS,
    SPE_PHYSICAL_ADDRESS,
    SPE_TOTAL_LATENCY,
    SPE_ISSUE_LATENCY,
    SPE_TRANSLATION_LATENCY,
    SPE_OPERATION, /* the class, shifted up by 8, and the payload */
    SPE_EVENTS,
    SPE_DATA_SOURCE,
    SPE_CONTEXT_EL1,
    SPE_CONTEXT_EL2,
    SPE_TIMESTAMP,
    SPE_PACKET_COUNT
};

struct spe_record {
    uint64_t payloads[SPE_PACKET_COUNT]; /* as they were written; 0 where absent */
    uint32_t present;                    /* a bit for each */
};

static inline bool spe_record_has(const struct spe_record *record, enum spe_packet packet)
{
    return record->present >> packet & 1;
}

struct spe_damage {
    uint64_t invalid_packets;
    uint64_t dropped_records;
};

struct spe_decoder {
    const uint8_t *next;
    const uint8_t *end;
    uint64_t end_offset; /* in the AUX stream, to which alignment packets refer */
    struct spe_damage damage;
};

/* Goes on to other bytes. No record spans two such pieces. */
static inline void spe_decoder_feed(struct spe_decoder *decoder, const uint8_t *bytes, size_t size, uint64_t offset)
{
    *decoder = (struct spe_decoder){bytes, bytes + size, offset + size, decoder->damage};
}

/* The next whole record, or false at the end. An invalid packet drops all up to the next terminator. */
bool spe_decode(struct spe_decoder *decoder, struct spe_record *record);

/* A raw buffer has no magic number, so this goes by whether its start is mostly whole records. */
bool spe_buffer_is(GBytes *bytes);
