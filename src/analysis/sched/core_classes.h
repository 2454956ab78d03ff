/* Which CPUs are big, middle and little. */
#pragma once

#include "analysis/view.h"

enum class_source {
    CLASSES_NONE, /* the cores are alike, or the trace does not say */
    CLASSES_GIVEN,
    CLASSES_BY_CAPACITY,
    CLASSES_BY_TOP_FREQUENCY,
    CLASSES_BY_SEEN_FREQUENCY, /* a guess: a core need not reach its top in a trace */
};

struct core_classes {
    enum class_source source;
    enum core_class of_cpu[]; /* CORE_CLASS_COUNT for none */
};

extern const char *const core_class_names[CORE_CLASS_COUNT + 1]; /* the last is NULL */

const struct core_classes *view_core_classes(struct view *view);
