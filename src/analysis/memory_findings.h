/* What memory samples say should be changed, and how far they can be trusted. */
#pragma once

#include "analysis/view.h"

void memory_examine(struct view *view);
