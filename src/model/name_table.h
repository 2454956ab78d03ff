/* Names that a recording carries for one module, so that it can be reported without the binary. */
#pragma once

#include "base/vec.h"
#include "symbols/symbolizer.h"

struct named_range {
    uint64_t start;
    uint64_t size;
    uint64_t since_ns; /* generated code reuses addresses: this entry holds from then on */
    uint64_t function_start;
    uint32_t first_frame;
    uint32_t frame_count;
};

/* A zeroed table is empty. It borrows the strings of its frames. */
struct name_table {
    VEC(struct named_range) ranges;
    VEC(struct source_frame) frames;
    bool is_sorted;
    bool has_source; /* the binary could add nothing */
};

void name_table_add(struct name_table *table, uint64_t start, uint64_t size, uint64_t since_ns,
                    const struct symbol_answer *answer);
bool name_table_lookup(struct name_table *table, uint64_t address, uint64_t time_ns, struct symbol_answer *answer);
void name_table_clear(struct name_table *table);
