/* Decompression, as a stream into a spool or of one block into memory. */
#pragma once

#include "base/cursor.h"
#include "base/spool.h"

enum packing {
    PACKING_NONE,
    PACKING_GZIP,
    PACKING_ZLIB,
    PACKING_ZSTD,
    PACKING_XZ,
};

enum packing packing_of(struct cursor bytes);
const char *packing_name(enum packing packing);

/* What one file of `size` bytes may unpack to, in all. */
uint64_t unpack_limit(uint64_t size);

struct unpacking {
    struct spool *spool;
    uint64_t *bytes_left; /* of the limit */
    bool is_mapped;       /* the packed bytes are a file's, whose pages are given back */
    const char *fault;    /* set if they "are cut short" or "are damaged"; what came before is in the spool */
};

/* These fail only past the limit, or if the spool does. `packed` is left at a fault. */
bool unpack_stream(struct unpacking *unpacking, enum packing packing, struct cursor *packed, GError **error);
bool unpack_put(struct unpacking *unpacking, const void *bytes, size_t size, GError **error);

/* Of zlib or zstd. False unless it unpacks to exactly `size` bytes. */
bool unpack_block(enum packing packing, struct cursor packed, void *out, size_t size);
