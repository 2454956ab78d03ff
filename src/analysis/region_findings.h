/* The verdict on Sunway regions, from the checks in data/sunway.txt. */
#pragma once

#include "analysis/view.h"

void regions_examine(struct view *view);
