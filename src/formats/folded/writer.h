/* Folded stacks, as flame graph tools read them: "thread;root;...;leaf COST". */
#pragma once

#include "model/profile.h"

#include <stdio.h>

/* For one event of a named profile that keeps threads apart. Lines are sorted, and no two have the same stack.
 * Those of exact counts are an estimate. */
void folded_write(struct profile *profile, uint32_t event, FILE *out);
