/* The makers' own names of core events, from libpfm4, which is loaded on first use.
 * `core` is libpfm4's name for a core, or NULL for this machine's. The first call settles it for the process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct libpfm_code {
    uint64_t config, config1;
};

/* False if it does not know the name, or is not installed. */
bool libpfm_encode(const char *core, const char *name, struct libpfm_code *code);

void libpfm_each(const char *core, void (*visit)(const char *name, const char *meaning, void *context), void *context);
