/* A scratch folder, which is also the home and the cache, and a shell to build test files in it. */
#pragma once

#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

#define NAMES SOURCE_DIR "/tests/programs/names"
#define LAYERS NAMES "/layers.c " NAMES "/twin.c"

/* Runs a command that must succeed, and returns its output. */
static inline G_GNUC_PRINTF(1, 2) char *shell(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *command = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *output = NULL;
    int status = -1;
    g_spawn_sync(NULL, (char *[]){"/bin/sh", "-ec", command, NULL}, NULL, 0, NULL, NULL, &output, NULL, &status, NULL);
    if (status != 0)
        fail_msg("failed: %s", command);
    return output;
}

#define run(...) g_free(shell(__VA_ARGS__))

static inline int enter_workshop(void **state)
{
    *state = g_dir_make_tmp("hotlens-names-XXXXXX", NULL);
    g_setenv("HOME", *state, TRUE);
    g_setenv("XDG_CACHE_HOME", *state, TRUE);
    g_unsetenv("DEBUGINFOD_URLS");
    return chdir(*state);
}

static inline int leave_workshop(void **state)
{
    run("rm -r '%s'", (char *)*state);
    g_free(*state);
    return 0;
}

/* By nm. */
static inline uint64_t address_of(const char *file, const char *symbol)
{
    g_autofree char *line = shell("nm %s | grep ' %s$'", file, symbol);
    return g_ascii_strtoull(line, NULL, 16);
}
