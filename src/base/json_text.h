/* For writers that lay out their own JSON. */
#pragma once

#include <glib.h>

/* Quoted and escaped, with what is not UTF-8 replaced. */
void json_append_string(GString *out, const char *text);
