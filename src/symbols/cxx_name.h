/* GCC gives no linkage name to a C++ function that is private to its unit, and a bare "operator()" or "run" would merge
 * unrelated ones. This spells such a function with its scopes and parameters, much as c++filt would. */
#pragma once

#include "symbols/die_walk.h"

#include <glib.h>

/* Remembers the members of the scopes that it has searched. */
struct cxx_namer;

struct cxx_namer *cxx_namer_new(struct die_walker *walker); /* which it borrows */
void cxx_namer_free(struct cxx_namer *namer);

/* Free the result with g_free(). */
char *cxx_name_of_function(struct cxx_namer *namer, Dwarf_Die *function);
