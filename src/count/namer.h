/* Where a spot is in the source, as Callgrind's format says it. */
#pragma once

#include "base/string_pool.h"
#include "count/costs.h"
#include "formats/callgrind/writer.h"
#include "symbols/jit.h"

struct named_function {
    const char *name;
    const char *file;
    uint32_t line;
};

/* Set the first three fields and zero the rest. Its strings last until it is cleared. */
struct namer {
    struct counted_binaries *binaries;
    const struct costs *costs;
    struct jit_source process;
    struct jit_symbols *jit;
    bool has_looked_for_jit;
    struct string_pool strings;
    struct id_map function_by_start;
    VEC(struct named_function) functions;
    const char *last_file, *last_file_interned;
    struct instruction_source last_source;
    uint32_t next_source; /* among a binary's */
};

struct callgrind_position namer_position(struct namer *namer, uint64_t spot);
struct callgrind_position namer_target(struct namer *namer, uint64_t spot); /* quicker: with its function's line */
void namer_clear(struct namer *namer);
