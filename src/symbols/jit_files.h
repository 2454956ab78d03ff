/* Finding the files in which a runtime names its code, and telling them from those of an earlier process. */
#pragma once

#include "symbols/jit.h"

/* Each maps the file, or gives NULL if there is none that may belong to the process. */
GBytes *jit_open_perf_map(const struct jit_source *source, const struct symbol_search *search);
GBytes *jit_open_dump(const struct jit_source *source, const struct symbol_search *search);
