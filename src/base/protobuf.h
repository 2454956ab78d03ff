/* Bounds-checked reading of protocol buffers, a field at a time:
 *
 *     for (struct proto_field field; proto_next(&message, &field);)
 *
 * Afterwards, `message.overrun` says whether it was cut or damaged. */
#pragma once

#include "base/cursor.h"

enum proto_wire {
    PROTO_VARINT = 0,
    PROTO_FIXED64 = 1,
    PROTO_BYTES = 2,
    PROTO_FIXED32 = 5,
};

/* Asked for as the wrong type, a field is 0 or empty. */
struct proto_field {
    uint32_t number;
    enum proto_wire wire;
    uint64_t value;
    struct cursor bytes; /* a string, a message or packed numbers */
};

/* As cursor_varint(), with one check of the bounds and not one for each byte. */
static inline __attribute__((always_inline)) uint64_t proto_varint(struct cursor *cursor)
{
    const uint8_t *bytes = cursor->next;
    if (cursor->remaining && bytes[0] < 0x80) {
        cursor->next++;
        cursor->remaining--;
        return bytes[0];
    }
    size_t most = cursor->remaining < 10 ? cursor->remaining : 10;
    uint64_t value = 0;
    for (size_t i = 0; i < most; i++) {
        value |= (uint64_t)(bytes[i] & 0x7f) << 7 * i;
        if (bytes[i] < 0x80) {
            cursor->next += i + 1;
            cursor->remaining -= i + 1;
            return value;
        }
    }
    cursor->overrun = true;
    return 0;
}

static inline __attribute__((always_inline)) bool proto_next(struct cursor *message, struct proto_field *field)
{
    if (!message->remaining || message->overrun)
        return false;
    uint64_t tag = proto_varint(message);
    *field = (struct proto_field){.number = (uint32_t)(tag >> 3), .wire = tag & 7};
    if (field->wire == PROTO_VARINT)
        field->value = proto_varint(message);
    else if (field->wire == PROTO_BYTES)
        field->bytes = cursor_split(message, proto_varint(message));
    else if (field->wire == PROTO_FIXED64)
        field->value = cursor_u64(message);
    else if (field->wire == PROTO_FIXED32)
        field->value = cursor_u32(message);
    else
        message->overrun = true;
    message->overrun |= tag < 8 || tag > UINT32_MAX;
    return !message->overrun;
}

/* The first field of that number; 0 or empty if there is none. */
static inline struct proto_field proto_find(struct cursor message, uint32_t number)
{
    for (struct proto_field field; proto_next(&message, &field);)
        if (field.number == number)
            return field;
    return (struct proto_field){0};
}

/* Takes the next number from a field of a repeated varint, which is one number or a packed run of them. */
static inline bool proto_take_number(struct proto_field *field, uint64_t *number)
{
    if (field->wire == PROTO_VARINT) {
        field->wire = PROTO_BYTES;
        *number = field->value;
        return true;
    }
    if (!field->bytes.remaining)
        return false;
    *number = proto_varint(&field->bytes);
    return !field->bytes.overrun;
}
