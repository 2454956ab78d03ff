/* The names of one-integer marks: an even id begins a span, the next odd one ends it, and those from 151 to 199 are
 * values. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
    FIRST_VALUE_MARK = 151,
    MARK_ID_COUNT = 200,
};

/* From the "#define NAME number" lines of a header: names by id, with no _BEGIN or _END. Fails if it has none. */
GHashTable *mark_names_read(const char *path, GError **error);

GHashTable *mark_names_of_mesa_tracer(void); /* likewise, those that it comes with */
