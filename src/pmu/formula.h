/* The one evaluator of the formulas in data/.
 *
 * A formula has numbers, names (letters, digits, '_' and '.'), + - * /, brackets, min(a, b), max(a, b) and
 * if(condition, a, b). `a ?? b` binds most loosely: it is a, or b where a needs a name that has no value. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct formula_names {
    bool (*value_of)(const char *name, double *value, void *context); /* false if it has none */
    void *context;
    /* Optional: the length of a list that value_of() adds to. It is set back when a branch turns out not to count. */
    size_t *trail_length;
};

/* False if a name has no value, or the formula is malformed. A division by zero gives true and NaN. */
bool formula_evaluate(const char *formula, const struct formula_names *names, double *value);
