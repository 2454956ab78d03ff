/* The container: a perf.data file's header, events and feature sections, in file or in pipe form. */
#pragma once

#include "formats/perf/events.h"

struct perf_file {
    GBytes *bytes;
    bool is_mapped; /* so its pages can be given back and read again */
    const uint8_t *base;
    size_t size;
    bool is_pipe;
    uint64_t data_start;
    uint64_t data_end;
    uint64_t position;   /* of the record being read */
    const uint8_t *copy; /* the record being delivered, if it was read and not mapped */
    uint64_t copy_offset;
    bool has_hardware_trace;
    unsigned
        passed_expansion; /* if not 0, reading stopped because the records unpack to over this many times their size */
    bool is_inside_frame; /* of zstd, at `position` */
    struct perf_events events;
    struct cursor features[FEATURE_BITS]; /* empty if absent; the pipe form fills them in as its records are read */
    GPtrArray *damage;                    /* messages that each start with an offset */
    size_t untold_damage;
};

bool perf_file_is(GBytes *bytes);

void perf_file_init(struct perf_file *file, GBytes *bytes, bool is_mapped); /* with no events or records yet */

/* Reads the header. Fails only if there is nothing to read; lesser faults go to `damage`. */
bool perf_file_open(struct perf_file *file, GError **error);
void perf_file_clear(struct perf_file *file);

void perf_file_note_damage(struct perf_file *file, uint64_t offset, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Takes in a record that describes the file: an event, its name or ids, or a feature. Others are ignored. */
void perf_file_read_description(struct perf_file *file, const uint8_t *record, size_t size);

/* A string as features hold it: a length, then padded text. The result points into the file. */
const char *feature_string(struct cursor *feature);
