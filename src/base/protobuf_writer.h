/* Writing protocol buffers into a byte buffer. */
#pragma once

#include "base/buffer.h"
#include "base/protobuf.h"

static inline void proto_put_tag(byte_buffer *out, uint32_t number, enum proto_wire wire)
{
    buffer_put_varint(out, (uint64_t)number << 3 | wire);
}

/* A negative number is given as its 64 bits. */
static inline void proto_put_number(byte_buffer *out, uint32_t number, uint64_t value)
{
    proto_put_tag(out, number, PROTO_VARINT);
    buffer_put_varint(out, value);
}

static inline void proto_put_unless_zero(byte_buffer *out, uint32_t number, uint64_t value)
{
    if (value)
        proto_put_number(out, number, value);
}

static inline void proto_put_double(byte_buffer *out, uint32_t number, double value)
{
    proto_put_tag(out, number, PROTO_FIXED64);
    buffer_put(out, &value, sizeof value);
}

static inline void proto_put_bytes(byte_buffer *out, uint32_t number, const void *bytes, size_t size)
{
    proto_put_tag(out, number, PROTO_BYTES);
    buffer_put_varint(out, size);
    buffer_put(out, bytes, size);
}

/* Readers refuse a string that is not UTF-8, so other bytes are replaced. NULL writes nothing. */
static inline void proto_put_text(byte_buffer *out, uint32_t number, const char *text)
{
    if (!text)
        return;
    g_autofree char *valid = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    proto_put_bytes(out, number, valid ? valid : text, strlen(valid ? valid : text));
}

/* Begins a message or a run of packed numbers. Give the result to proto_end(). */
static inline size_t proto_begin(byte_buffer *out, uint32_t number)
{
    proto_put_tag(out, number, PROTO_BYTES);
    vec_push(out, 0);
    return out->count;
}

/* Most messages are short, so one byte was left for the length; a longer one is moved. */
static inline void proto_end(byte_buffer *out, size_t start)
{
    size_t size = out->count - start;
    size_t more = size < 0x80 ? 0 : (g_bit_storage(size) - 1) / 7;
    if (more) {
        buffer_extend(out, more);
        memmove(out->items + start + more, out->items + start, size);
    }
    out->count = start - 1;
    buffer_put_varint(out, size);
    out->count += size;
}
