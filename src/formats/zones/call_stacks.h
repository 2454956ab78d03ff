/* The stacks of the calls that `trace --function` timed, as two events of the profile. */
#pragma once

#include "formats/zones/contents.h"

void zone_add_call_stacks(struct run *run, const struct zone_contents *contents, const struct read_options *options);
