#pragma once

/* The name as c++filt prints it, but without Rust's hashes, or NULL if it is not mangled. Free it with g_free().
 * Any thread may call it. */
char *demangle(const char *name);

char *demangle_briefly(const char *name); /* without the parameters and the type of the result */
