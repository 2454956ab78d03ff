/* The report of an investigation: its passes, and the ranked findings that they lead to. */
#pragma once

#include "analysis/view.h"

#define PASSES_TABLE "passes"
#define CAVEATS_TABLE "caveats"
#define GAINS_TABLE "gains"

/* If the run has one, its findings take the place of the document's, and it adds its tables. */
void investigation_conclude(struct view *view);
