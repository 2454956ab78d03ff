/* Puts timer queries around the work that a program gives the GPU, and hides them from it. */
#pragma once

#include "calls/stubs.h"

bool gpu_time_is_wanted(const char *renderer);

void gpu_time_before(const struct call *call);
void gpu_time_after(const struct call *call);
