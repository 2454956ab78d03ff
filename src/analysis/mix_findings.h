/* What the instruction mix of hot loops and functions says is holding them back. */
#pragma once

#include "analysis/routine.h"

/* Judges the hot parts of the whole profile by the selected event. It decodes only hot functions, and needs no text. */
void mix_examine(struct view *view);

/* Judges the parts of these routines that have a fair share of `whole`. */
void mix_examine_routines(struct view *view, GPtrArray *routines, uint64_t whole);

/* Of a decoded routine's samples, read as the findings read them. */
double mix_share_of_class(const struct view *view, const struct routine *routine, enum instruction_class class);
