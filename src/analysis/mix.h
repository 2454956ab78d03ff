/* The instruction mix of functions and loops: their cost by class of instruction and by vector width. */
#pragma once

#include "analysis/routine.h"

/* A routine or one of its loops, inner loops included, weighed by the selected event. */
struct region {
    const struct routine *routine;
    uint32_t head;        /* NO_ID for the whole routine */
    uint32_t first, last; /* instructions; those between need not all be in it */
    uint32_t depth;       /* 1 for an outermost loop */
    bool has_inner_loop;
    struct cost cost;
    uint64_t by_class[CLASS_COUNT];
    uint64_t by_width[WIDTH_COUNT];
    uint32_t instructions;
    uint32_t count_by_class[CLASS_COUNT];
    uint32_t arithmetic_by_width[WIDTH_COUNT]; /* floating-point instructions, counted once each */
    uint32_t count_by_width[WIDTH_COUNT];
    uint64_t votes[2][WIDTH_COUNT]; /* for region_width(): of all else, and of floating-point arithmetic */
    uint32_t calls;
};

typedef VEC(struct region) region_list;

/* Of a decoded routine: the whole, then each loop after the one around it. */
region_list regions_of(const struct view *view, const struct routine *routine);

bool region_has(const struct region *region, uint32_t instruction);

/* That of most of its floating-point arithmetic or, if it has none, of most of its cost. */
enum vector_width region_width(const struct region *region);

void mix_note_skid(struct document *document); /* once */

/* The source of its costliest instruction, in the user's own files if it is inlined there; or NULL. */
const struct frame *region_source(const struct view *view, const struct region *region);

extern const struct table_kind mix_table, loops_table;
