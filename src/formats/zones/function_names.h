/* A program built with -finstrument-functions records addresses. They get their names here, outside it. */
#pragma once

#include "formats/zones/contents.h"

/* How to find the binaries of a trace, and a module's build id. */
struct symbol_search zone_symbol_search(const struct zone_contents *contents, const struct symbol_search *given);
struct build_id zone_build_id(const char *hex);

/* Gives the functions that have no text theirs, where their binaries can be found, and calls `named`, if set, with the
 * number of each. A binary that is missing becomes a note. */
void zone_name_functions(struct zone_contents *contents, const struct symbol_search *given,
                         void (*named)(void *context, uint32_t number, const struct zone_name *name), void *context);

/* Adds the names to a finished file, so that it can be read anywhere. */
bool zone_file_add_function_names(int fd, GError **error);
