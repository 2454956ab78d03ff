#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BUILD_ID_MAX = 20 /* all that perf.data can hold; longer ids are compared by this prefix */
};

/* Bytes past `size` are zero; a size of 0 means that there is no id. */
struct build_id {
    uint8_t size;
    uint8_t bytes[BUILD_ID_MAX];
};

struct build_id_text {
    char hex[2 * BUILD_ID_MAX + 1];
};

struct build_id build_id_from(const void *bytes, size_t size);
struct build_id build_id_take_hex(const char **text);                    /* as many pairs of digits as there are */
bool build_id_equal(const struct build_id *a, const struct build_id *b); /* old perf pads short ids with zeros */
struct build_id_text build_id_text(const struct build_id *id);
struct build_id build_id_in_notes(const void *notes, size_t size, size_t alignment);
