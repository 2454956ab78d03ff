/* The kernel takes a task's first sample only after a whole period, so a script whose processes each run for half a
 * millisecond would get next to none. This decides when such tasks matter enough to sample at a quicker rate. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rate_control {
    double usual_hz, quick_hz;
    bool is_quick;
    uint64_t samples, exits; /* in this window; the caller counts them */
};

/* Returns whether `is_quick` has changed. */
bool rate_control_update(struct rate_control *control);
