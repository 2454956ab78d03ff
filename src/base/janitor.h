/* Cleans up after hotlens even if it is killed: a small process waits for a pipe of ours to close. */
#pragma once

#include <sys/types.h>

struct janitor {
    pid_t pid; /* 0 if there is none; the owner still cleans up for itself when it can */
    int fd;    /* a process that is given a copy delays the cleaning until it ends */
};

/* Returns a new path in `folder`, to be freed, which the janitor will remove. Nothing is created. */
char *janitor_choose_path(struct janitor *janitor, const char *folder, const char *prefix);

/* Likewise for a folder that is to replace the file at `path`, which takes two steps. If the file is already gone, the
 * janitor takes the second. */
char *janitor_choose_successor(struct janitor *janitor, const char *path);

/* The janitor will send the process group SIGTERM. */
void janitor_watch_group(struct janitor *janitor, pid_t group);

/* Ends it without any cleaning. */
void janitor_dismiss(struct janitor *janitor);
#define AUTO_JANITOR __attribute__((cleanup(janitor_dismiss)))
