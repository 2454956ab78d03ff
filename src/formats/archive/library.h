/* libarchive brings in XML and Unicode libraries that are slow to load, so it is loaded on demand. */
#pragma once

#include "base/error.h"
#include "base/library.h"

#include <archive.h>
#include <archive_entry.h>

#define ARCHIVE_LIBRARY "libarchive.so.13"
#define CALL(owner, name) LIBRARY_FUNCTION((owner)->library, name)

static inline void *archive_library_open(GError **error)
{
    void *library = dlopen(ARCHIVE_LIBRARY, RTLD_LAZY);
    if (!library)
        fail(error, "zip and tar archives need %s; install it (libarchive13 in Debian), or use a folder",
             ARCHIVE_LIBRARY);
    return library;
}
