/* The kernel's copy of a stack stops at the first page that was never touched, as in a large buffer that is only partly
 * used. Reading such a page from outside maps the shared zero page there, which costs the program nothing and lets
 * later copies go on. */
#pragma once

#include "formats/perf/sample.h"
#include "unwind/unwind.h"

/* Does nothing unless that is why `stack` was cut, or if the process may not be read. */
void stack_holes_fill(const struct perf_sample *sample, const struct unwound_stack *stack);
