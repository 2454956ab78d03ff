/* The DWARF expressions of call-frame information. */
#pragma once

#include "unwind/snapshot.h"

#include <elfutils/libdw.h>

struct expression {
    const Dwarf_Op *operations;
    size_t count;
};

/* REGISTER_COUNT for one that is not followed. */
static inline unsigned register_from_dwarf(uint64_t number)
{
    return number == DWARF_REGISTER_VG ? REGISTER_VG : number < REGISTER_VG ? number : REGISTER_COUNT;
}

/* False if it is malformed, or needs a register or memory that the snapshot lacks. */
bool expression_evaluate(const struct expression *expression, struct snapshot *snapshot, uint64_t *result);
