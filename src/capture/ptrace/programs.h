/* Programs that do not work as usual while they are traced. */
#pragma once

#include <glib.h>
#include <sys/types.h>

enum program_kind {
    PROGRAM_ORDINARY,
    PROGRAM_PRIVILEGED,   /* set-uid, set-gid or file capabilities, which the kernel withholds under our trace */
    PROGRAM_TRACER,       /* it traces its children, and a process can have only one tracer */
    PROGRAM_LEAK_CHECKED, /* LeakSanitizer traces the program's threads at its end */
};

GHashTable *program_cache_new(void);

/* What the process has just exec'd. */
enum program_kind program_classify(GHashTable *cache, pid_t pid, const char *name);

/* Has a privileged program, stopped at its exec, start anew as soon as it is detached. */
void program_restart(pid_t pid);
