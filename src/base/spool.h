/* A nameless file in TMPDIR, for contents that readers must seek in and that may be larger than memory. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct spool {
    int fd;
    uint64_t size; /* lowering it takes back the last writes */
};

bool spool_open(struct spool *spool, GError **error); /* close it even if this fails */
bool spool_write(struct spool *spool, const void *bytes, size_t size, GError **error);
GBytes *spool_map(struct spool *spool, GError **error); /* outlasts the spool */
void spool_close(struct spool *spool);

typedef struct spool open_spool;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(open_spool, spool_close)
