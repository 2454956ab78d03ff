/* The build-id store: copies of the binaries that were sampled, so that a recording outlives a rebuild. */
#pragma once

#include "symbols/elf_image.h"

/* Keeps a copy of a file that has a build id; cheap if there is one already. Any thread may call it. */
bool store_keep(GBytes *contents, const struct build_id *id, GError **error);

/* Removes the least recently used copies while the store is over its size limit. */
void store_trim(void);

char *store_directory(void);

/* Each entry is a file named by a build id and a kind, such as STORE_BINARY. Others hold what is slow to derive. */
#define STORE_BINARY "elf"

char *store_path(const struct build_id *id, const char *kind);

/* Maps an entry and counts it as used. NULL if there is none. */
GBytes *store_get(const struct build_id *id, const char *kind);

/* Adds or replaces an entry, atomically. */
bool store_put(const struct build_id *id, const char *kind, GBytes *contents, GError **error);

/* Commands leave large runs unfreed. So `finish` is called once: by store_finish(), or else when the program exits. */
void store_promise(void *writer, GDestroyNotify finish);
void store_finish(void *writer); /* does nothing without a promise */
