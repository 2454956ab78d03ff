/* Starting the command inside the runtime. */
#pragma once

#include "capture/child.h"
#include "count/count.h"
#include "count/engine.h"

/* As child_prepare(). `*socket_fd` becomes hotlens's end of its socket. */
struct child *launch_prepare(const struct engine *engine, const struct count_plan *plan, int *socket_fd,
                             GError **error);

/* The file that execvp() would run. Fails as `env` would. */
char *launch_find_program(const char *name, GError **error);
