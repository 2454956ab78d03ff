#include "symbols/build_id.h"

#include "base/cursor.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {.size = (uint8_t)MIN(size, BUILD_ID_MAX)};
    memcpy(id.bytes, bytes, id.size);
    return id;
}

struct build_id build_id_take_hex(const char **text)
{
    struct build_id id = {0};
    for (const char *pair = *text; isxdigit((uint8_t)pair[0]) && isxdigit((uint8_t)pair[1]); *text = pair += 2)
        if (id.size < BUILD_ID_MAX)
            id.bytes[id.size++] = (uint8_t)strtoul((char[]){pair[0], pair[1], 0}, NULL, 16);
    return id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return memcmp(a->bytes, b->bytes, BUILD_ID_MAX) == 0;
}

struct build_id_text build_id_text(const struct build_id *id)
{
    struct build_id_text text = {0};
    /* Once for each mapping in a recording, where snprintf would take most of the time. */
    for (size_t i = 0; i < 2 * (size_t)id->size; i++)
        text.hex[i] = "0123456789abcdef"[id->bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return text;
}

struct build_id build_id_in_notes(const void *notes, size_t size, size_t alignment)
{
    struct cursor cursor = cursor_over(notes, size);
    while (cursor.remaining && !cursor.overrun) {
        uint32_t name_size = cursor_u32(&cursor);
        uint32_t data_size = cursor_u32(&cursor);
        uint32_t type = cursor_u32(&cursor);
        const uint8_t *name = cursor_take(&cursor, name_size);
        cursor_take(&cursor, (cursor.remaining - size) % alignment);
        const uint8_t *data = cursor_take(&cursor, data_size);
        if (name && data && type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0)
            return build_id_from(data, data_size);
        cursor_take(&cursor, (cursor.remaining - size) % alignment);
    }
    return (struct build_id){0};
}
