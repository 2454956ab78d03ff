#include "symbols/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>

char *demangle(const char *name)
{
    if (name[0] != '_')
        return NULL;
    const int cxxfilt_options = DMGL_PARAMS | DMGL_ANSI | DMGL_VERBOSE | DMGL_AUTO;
    const char *suffix = strchr(name, '@');
    if (!suffix)
        return cplus_demangle(name, cxxfilt_options); /* g_free() is free() */

    g_autofree char *bare = g_strndup(name, (size_t)(suffix - name));
    g_autofree char *text = cplus_demangle(bare, cxxfilt_options);
    return text ? g_strconcat(text, suffix, NULL) : NULL;
}

char *demangle_briefly(const char *name)
{
    return cplus_demangle(name, DMGL_ANSI | DMGL_VERBOSE | DMGL_AUTO);
}
