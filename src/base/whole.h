#pragma once

#include <stdint.h>

/* Rounds down, and keeps to the type's range: a cast is undefined outside it, and a file can hold any figure. */
static inline uint64_t whole_part(double value)
{
    return value >= 0x1p64 ? UINT64_MAX : value > 0 ? (uint64_t)value : 0;
}
