/* The timeline as the page draws it: tracks made of lanes, in each of which slices follow one another. */
#pragma once

#include "model/document.h"
#include "model/run.h"

/* Adds the tables `tracks`, `lanes`, `slices` and `labels`, if the run has anything over time. */
void lanes_draw(struct document *drawings, const struct run *run);
