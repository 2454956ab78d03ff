/* What the parts of the Perfetto writer share. docs/export.md has what goes where. */
#pragma once

#include "base/protobuf_writer.h"
#include "formats/perfetto/fields.h"
#include "model/run.h"

#include <stdio.h>

struct packet_writer {
    struct run *run;
    FILE *file;
    byte_buffer out;
    uint64_t start_ns; /* what is added to the run's times */
    size_t packet;     /* where the open one starts */
};

enum {
    SEQUENCE_IS_CLEARED = 1,
    SEQUENCE_NEEDS_STATE = 2,

    KERNEL_SEQUENCE = 1,
    TRACK_SEQUENCE,
    FIRST_SAMPLE_SEQUENCE, /* one for each event */
};

static inline byte_buffer *packet_begin(struct packet_writer *writer, uint32_t sequence)
{
    writer->packet = proto_begin(&writer->out, TRACE_PACKET);
    proto_put_number(&writer->out, PACKET_SEQUENCE, sequence);
    return &writer->out;
}

static inline byte_buffer *packet_begin_at(struct packet_writer *writer, uint32_t sequence, uint64_t time_ns)
{
    proto_put_number(packet_begin(writer, sequence), PACKET_TIME, writer->start_ns + time_ns);
    return &writer->out;
}

void packet_end(struct packet_writer *writer);

/* Either name may be NULL. */
void packet_name_thread(struct packet_writer *writer, uint64_t time_ns, int32_t pid, const char *process, int32_t tid,
                        const char *thread);

/* Whether the kernel's events hold all the zones as markers, which the viewer reads itself. */
bool packets_keep_markers(const struct run *run);

void packets_write_schedule(struct packet_writer *packets);
void packets_write_tracks(struct packet_writer *packets);
void packets_write_samples(struct packet_writer *packets);
