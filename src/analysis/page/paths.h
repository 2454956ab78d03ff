/* The tree of a differential flame graph. */
#pragma once

#include "model/document.h"

/* From diff's table of call paths, adds `names`, `nodes` and `trees`, which has a row for each side. */
void paths_draw(struct document *drawings, const struct table *paths);
