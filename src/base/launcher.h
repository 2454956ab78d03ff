/* The variables by which launchers tell a process its rank. The tracing library shares this, so it needs only libc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct launcher {
    const char *rank, *size, *local_rank;
    const char *job[4]; /* together they tell one launch from the next */
};

/* NULL unless the environment is that of one of several ranks. The size is 0 if unknown. */
const struct launcher *launcher_of(char **environment, uint32_t *rank, uint32_t *size);
const struct launcher *launcher_of_self(uint32_t *rank, uint32_t *size); /* NULL too for HOTLENS_RANKS=no */

/* False, and 0, unless the variable is a number. `name` may be NULL. */
bool launcher_number(char **environment, const char *name, uint32_t *number);
