/* What a traced command is started with. */
#pragma once

#include "capture/child.h"
#include "trace/trace.h"

/* As child_prepare(). The child gets the plan's variables and preloads, and its way to the memory. */
struct child *prepare_traced_child(const struct trace_plan *plan, int memory_fd, GError **error);

/* Whether the program that a command names takes this symbol from a library. */
bool program_imports(const char *command, const char *symbol);
