/* The costs of a profile on whole stacks, for the formats that have no call arcs. */
#pragma once

#include "model/profile.h"

typedef VEC(struct stack_cost) stack_costs;

/* Those of samples are as they are. Those of exact counts are on stacks that are estimated from their arcs, which this
 * adds to the profile. The result is ordered by thread and stack. */
stack_costs whole_stacks_build(struct profile *profile);

/* Whether any of them would be an estimate. */
bool whole_stacks_are_estimated(const struct profile *profile);
