/* Empties the shared memory into a zone writer. Like the writer, it is also part of libhotlens. */
#pragma once

#include "formats/zones/writer.h"
#include "trace/shared.h"

enum {
    DEFAULT_BUFFER_MB = 256, /* of which only the pages that get used take memory */
    MAX_BUFFER_MB = MAX_CHUNKS / (1024 * 1024 / CHUNK_BYTES),
};

struct collector;

struct collector *collector_new(uint32_t buffer_mb); /* NULL on failure, with errno */
void collector_free(struct collector *collector);    /* accepts NULL */

/* Programs stop recording when the calling thread ends, however it does. It can use no robust mutex from then on. */
void collector_bind_to_thread(struct collector *collector);

int collector_fd(const struct collector *collector); /* closed on exec */
struct trace_memory *collector_memory(const struct collector *collector);

/* Moves a round of events to the writer, and returns how long to sleep before the next. */
uint64_t collector_drain(struct collector *collector, struct zone_writer *writer);

/* Whether events come faster than they go, so that there is no time to pack them. */
bool collector_is_behind(const struct collector *collector);

uint64_t collector_event_count(const struct collector *collector);
bool collector_has_live_threads(const struct collector *collector); /* as of the latest round */

/* Moves all that has been recorded so far, and says how the file would end now. */
struct zone_ending collector_catch_up(struct collector *collector, struct zone_writer *writer);

/* The same for the last time: programs that still run stop recording, and the memory is given back. */
struct zone_ending collector_end(struct collector *collector, struct zone_writer *writer);
