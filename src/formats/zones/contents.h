/* A zone file's blocks, and all that its records say. */
#pragma once

#include "base/cursor.h"
#include "formats/read.h"
#include "formats/zones/format.h"

#include <zstd.h>

struct zone_block {
    uint32_t type;
    size_t offset;
    struct cursor parts;
};

struct zone_blocks {
    const struct input *input;
    size_t offset, given_back;
    ZSTD_DCtx *unpacker;
    uint8_t *room; /* for each part of a block */
};

void zone_blocks_start(struct zone_blocks *blocks, const struct input *input); /* the header must have been checked */
bool zone_blocks_next(struct zone_blocks *blocks, struct zone_block *block);
void zone_blocks_clear(struct zone_blocks *blocks);

/* Unpacks the block's next part, which is its `index`th. The cursor has overrun if it is damaged. */
struct cursor zone_block_part(struct zone_blocks *blocks, struct zone_block *block, size_t index);

/* Number 0 is in both tables, and empty. */
struct zone_contents {
    GStringChunk *strings;
    uint64_t start_ns, real_ns;
    struct run_facts facts;
    VEC(struct zone_name) names;
    VEC(struct zone_thread_facts) threads;
    GHashTable *mark_names;
    VEC(struct caveat) notes;
    VEC(struct zone_thread_facts) calling_threads;
    VEC(struct zone_call_frame) call_frames;
    VEC(struct zone_calls) calls;
    struct zone_ending ending; /* zero unless the file was finished */
    size_t end_offset;         /* of the last whole block */
    size_t damage_offset;      /* of the first block that could not be read, or 0 */
};

/* Fails only for a version that it does not know. Clear it even then. */
bool zone_contents_read(struct zone_contents *contents, const struct input *input, GError **error);
void zone_contents_clear(struct zone_contents *contents);

typedef struct zone_contents zone_contents;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(zone_contents, zone_contents_clear)
