#include "capture/rate_control.h"

/* A window ends when it has enough of either to judge by. */
static const uint64_t ENOUGH_EXITS = 4;
static const double ENOUGH_SECONDS = 0.02;

static const double TOLERATED_LOSS = 0.1;

bool rate_control_update(struct rate_control *control)
{
    double sampled_seconds = (double)control->samples / (control->is_quick ? control->quick_hz : control->usual_hz);
    if (control->exits < ENOUGH_EXITS && sampled_seconds < ENOUGH_SECONDS)
        return false;
    /* A task that ends leaves half a period unsampled, on average. */
    double lost_seconds = (double)control->exits / 2 / control->usual_hz;
    bool was_quick = control->is_quick;
    control->is_quick = lost_seconds > TOLERATED_LOSS * sampled_seconds;
    control->samples = control->exits = 0;
    return control->is_quick != was_quick;
}
