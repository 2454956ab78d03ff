/* The FtraceEvent messages of Perfetto and of OpenHarmony's profiler, which differ little but in their numbers. */
#pragma once

#include "base/protobuf_writer.h"
#include "model/sched_feed.h"

enum message_dialect {
    DIALECT_PERFETTO,
    DIALECT_HTRACE,
};

enum {
    PAYLOAD_SWITCH = 4, /* Perfetto's numbers */
    PAYLOAD_WAKING = 20,
    PAYLOAD_LIMIT = 8192,
};

struct payload_type {
    uint32_t type_plus_one;
    const struct payload *payload; /* NULL if it is only counted */
};

struct message_decoder {
    struct schedule *schedule;
    enum message_dialect dialect;
    struct payload_type types[PAYLOAD_LIMIT]; /* by field number */
};

uint32_t message_type(struct message_decoder *decoder, uint32_t payload_number);

/* Sets all of `event` but its CPU. Its names are in the message. False if that is damaged. */
bool message_decode(struct message_decoder *decoder, struct cursor message, struct sched_event *event);

/* The inverse, in Perfetto's dialect and for the payload alone. `type` is the file's name for the event. */
void message_encode_payload(byte_buffer *out, enum sched_kind kind, const char *type, const struct sched_event *event);

/* The events that the kernel overwrote or dropped on all CPUs, by a message of statistics. */
uint64_t message_lost_events(struct cursor statistics);
