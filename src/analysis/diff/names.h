/* Function names that stay the same from one build to the next. */
#pragma once

#include <stdbool.h>

/* A C++ function as perf spells it, without its parameters and return type. NULL if it has neither. */
char *name_without_signature(const char *name);

/* Without the suffixes of the compiler's copies, a symbol's version and Rust's hashes. NULL if it has none of them. */
char *stable_name(const char *name);

/* Whether a user who writes `wanted` means this name, which may be mangled: all of it, or without its parameters,
 * template arguments or outer scopes. */
bool name_is_meant(const char *name, const char *wanted);
