/* Each example has one problem, on the line marked PROBLEM, and takes the path of its fix if its first argument is
 * "fixed". Both paths print the same result. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keeps the compiler from looking into a function from its callers, as if it were in another file. */
#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif

static inline bool wants_fix(int argc, char **argv)
{
    return argc > 1 && strcmp(argv[1], "fixed") == 0;
}
