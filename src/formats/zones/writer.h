/* Writes a zone file. It is also part of libhotlens, where it runs in a copy of the traced program: so it uses libc
 * alone, without malloc, and fails with an errno. One thread uses a writer at a time. */
#pragma once

#include "formats/zones/format.h"

#include <stdbool.h>
#include <stddef.h>

struct zone_writer;

struct zone_writer_settings {
    int fd;              /* stays the caller's */
    bool appends;        /* to a finished file; only records that replace others make sense then */
    uint64_t last_bytes; /* if set, only so many bytes of the latest events are kept, in memory until the end */
    /* Optional. Packs a part into fewer than `size` bytes and returns how many, or else returns 0. */
    size_t (*pack)(void *context, uint8_t *packed, const uint8_t *bytes, size_t size);
    void *context;
};

struct zone_writer *zone_writer_new(const struct zone_writer_settings *wanted); /* NULL on failure */
void zone_writer_free(struct zone_writer *writer);                              /* accepts NULL */

/* Writes what has gathered. Returns the errno of the first write that ever failed, or 0. */
int zone_writer_flush(struct zone_writer *writer);

/* Makes the file whole, and returns likewise. Anything written afterwards takes the ending back. */
int zone_writer_finish(struct zone_writer *writer, struct zone_ending ending);

void zone_write_fact(struct zone_writer *writer, const char *key, const char *text);
void zone_write_mark_name(struct zone_writer *writer, uint64_t id, const char *text);
void zone_write_note(struct zone_writer *writer, const char *id, const char *message, const char *cause,
                     const char *cure); /* becomes a caveat of the report */

void zone_write_calling_thread(struct zone_writer *writer, const struct zone_thread_facts *facts);
void zone_write_call_frame(struct zone_writer *writer, struct zone_call_frame frame);
void zone_write_calls(struct zone_writer *writer, struct zone_calls calls);

/* Returns the name's number, which is never 0. Callers keep it: an equal name gets another number. */
uint32_t zone_write_name(struct zone_writer *writer, const struct zone_name *name);
void zone_rewrite_name(struct zone_writer *writer, uint32_t number, const struct zone_name *name);

/* A row of events in order of time. One that goes back is moved up to its predecessor. Starts zeroed. */
struct zone_stream {
    uint32_t number;
    uint64_t last_ns;
};

void zone_write_thread(struct zone_writer *writer, struct zone_stream *stream, const struct zone_thread_facts *facts);

/* Times are on CLOCK_MONOTONIC_RAW. */
void zone_write_begin(struct zone_writer *writer, struct zone_stream *stream, uint64_t time_ns, uint32_t name);
void zone_write_end(struct zone_writer *writer, struct zone_stream *stream, uint64_t time_ns, uint32_t name);
void zone_write_gauge(struct zone_writer *writer, struct zone_stream *stream, uint64_t time_ns, uint32_t name,
                      double value);
void zone_write_other(struct zone_writer *writer, struct zone_stream *stream, uint64_t time_ns, uint32_t name,
                      enum zone_other kind, const uint64_t arguments[3]);

/* For a loop over many begins and ends, which keeps the pen in registers. Nothing else may be written until it is put
 * back. */
struct zone_pen {
    uint8_t *operations, *step_first, *step_rest;
    uint64_t last_ns;
};

enum {
    ZONE_PEN_EVENTS = 8192 /* what a pen has room for */
};

struct zone_pen zone_pen_take(struct zone_writer *writer, const struct zone_stream *stream);
void zone_pen_put_back(struct zone_writer *writer, struct zone_stream *stream, struct zone_pen pen);

static inline uint8_t *zone_put_varint(uint8_t *next, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)(value | 0x80);
    *next++ = (uint8_t)value;
    return next;
}

static inline void zone_pen_write(struct zone_pen *pen, uint64_t operation, uint64_t time_ns)
{
    uint64_t step = time_ns > pen->last_ns ? time_ns - pen->last_ns : 0;
    pen->last_ns += step;
    pen->operations = zone_put_varint(pen->operations, operation);
    *pen->step_first++ = (uint8_t)(step < 0x80 ? step : step | 0x80);
    if (step >= 0x80)
        pen->step_rest = zone_put_varint(pen->step_rest, step >> 7);
}
