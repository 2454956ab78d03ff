#include "symbols/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>

/* Rust comes first, as its older names are valid C++ too. Without DMGL_VERBOSE they lose their hashes. */
static char *demangle_with(const char *name, int options)
{
    char *rust = rust_demangle(name, options); /* g_free() is free() */
    return rust ? rust : cplus_demangle(name, options | DMGL_ANSI | DMGL_VERBOSE | DMGL_GNU_V3);
}

char *demangle(const char *name)
{
    if (name[0] != '_')
        return NULL;
    const char *suffix = strchr(name, '@');
    if (!suffix)
        return demangle_with(name, DMGL_PARAMS);

    g_autofree char *bare = g_strndup(name, (size_t)(suffix - name));
    g_autofree char *text = demangle_with(bare, DMGL_PARAMS);
    return text ? g_strconcat(text, suffix, NULL) : NULL;
}

char *demangle_briefly(const char *name)
{
    return demangle_with(name, 0);
}
