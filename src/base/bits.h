#pragma once

#include <stdint.h>

/* The two's complement number in `width` bits of an instruction, from bit `low` up. */
static inline int64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    return (int32_t)(word << (32 - low - width)) >> (32 - width);
}
