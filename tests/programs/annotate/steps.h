#pragma once

static inline unsigned long step(unsigned long state)
{
    return (state ^ state >> 7) * 0x9e3779b97f4a7c15 + 1; /* the step */
}
