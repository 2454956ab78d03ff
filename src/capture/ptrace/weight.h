/* How much of a thread's CPU time one sample stands for.
 *
 * The plain answer, all that it used since its last sample, favours long bursts: a burst shorter than the period is
 * mostly missed, and its time goes to whatever is sampled next. So a sample is worth the stretch of time that its look
 * covers, which is unbiased, and a running balance steers the sum towards the CPU time that the kernel counted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    WEIGHT_SLACK_PERIODS = 2, /* how far the balance may stray from zero */
    WEIGHT_STEERING = 8,      /* a sample corrects one part in so many of it */
};

struct sighting {
    int64_t covered_ns;
    bool was_on_cpu;  /* a thread that only waited for one is no evidence of time not yet counted */
    bool is_at_sleep; /* time that went unseen was spent elsewhere */
};

/* `balance_ns` is the CPU time that is not yet in any sample. Returns 0 if the sample is to be dropped. */
static inline int64_t sample_weight(int64_t balance_ns, struct sighting sighting, int64_t period_ns)
{
    int64_t slack_ns = WEIGHT_SLACK_PERIODS * period_ns;
    int64_t surplus_ns = balance_ns - sighting.covered_ns;
    int64_t weight_ns = sighting.covered_ns + CLAMP(surplus_ns, -slack_ns, slack_ns) / WEIGHT_STEERING;
    if (surplus_ns > slack_ns && !sighting.is_at_sleep)
        weight_ns += surplus_ns - slack_ns;
    weight_ns = MIN(weight_ns, balance_ns + (sighting.was_on_cpu ? slack_ns : 0));
    return weight_ns < period_ns / 4 ? 0 : weight_ns;
}
