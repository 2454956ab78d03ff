/* The names by which a user may mean a function. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    MAX_SPELLINGS = 4
};

struct spellings {
    char *texts[MAX_SPELLINGS]; /* some may be NULL */
};

/* The linkage name, and the readable one with and without its parameters. A compiler's copy with fewer parameters,
 * such as f.constprop.0, is also f. */
struct spellings spellings_of(const char *linkage_name);
void spellings_clear(struct spellings *names);

bool spellings_match(const struct spellings *names, GPatternSpec *pattern);

/* The part of a pattern that any linkage name which matches it must contain, which saves demangling. It may be empty.
 */
const char *pattern_core(const char *pattern);

typedef struct spellings spellings;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(spellings, spellings_clear)
