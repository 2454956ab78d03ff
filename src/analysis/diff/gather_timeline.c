/* The figures of zones, frames, gauges and schedules. */
#include "analysis/diff/comparison.h"

void gather_timeline(struct gatherer *gatherer)
{
    (void)gatherer;
}
