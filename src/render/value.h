/* Cells as text. */
#pragma once

#include "base/text.h"
#include "model/document.h"

/* For values that are not text. The first is exact, for programs; the second is rounded, for people. */
struct short_text value_exact(struct value value);
struct short_text value_readable(struct value value);
