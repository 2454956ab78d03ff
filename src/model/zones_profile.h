/* The threads' zones as a profile, for the formats that hold stacks. */
#pragma once

#include "model/run.h"

#define ZONES_EVENT_NAME "zones"

/* Adds an event whose stacks are the paths of zones and whose costs are their self times. Returns it, or NO_ID if no
 * thread has a zone. */
uint32_t zones_add_to_profile(struct run *run);
