#pragma once

#include "analysis/view.h"

/* With a choice of code and no limit on rows, every instruction of it in order; else the sampled ones by cost. */
extern const struct table_kind instructions_table;
