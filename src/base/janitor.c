#include "base/janitor.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* A shell and not a fork, which would hold on to all our memory. Its own session keeps Ctrl-C away from it. */
static void start(struct janitor *janitor, const char *script, const char *argument)
{
    *janitor = (struct janitor){0};
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, gate[0], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    char *argv[] = {"sh", "-c", (char *)script, "hotlens-janitor", (char *)argument, NULL};
    pid_t pid;
    if (posix_spawn(&pid, "/bin/sh", &actions, &attributes, argv, (char *[]){NULL}) == 0)
        *janitor = (struct janitor){pid, gate[1]};
    else
        close(gate[1]);
    close(gate[0]);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
}

char *janitor_choose_path(struct janitor *janitor, const char *folder, const char *prefix)
{
    g_autofree char *unique = g_uuid_string_random();
    char *path = g_strconcat(folder, "/", prefix, unique, NULL);
    start(janitor, "read -r _; exec rm -rf -- \"$1\"", path);
    return path;
}

void janitor_watch_group(struct janitor *janitor, pid_t group)
{
    g_autofree char *number = g_strdup_printf("-%d", group);
    start(janitor, "read -r _; kill -s TERM -- \"$1\"", number);
}

void janitor_dismiss(struct janitor *janitor)
{
    if (!janitor->pid)
        return;
    kill(janitor->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(janitor->pid, NULL, 0));
    close(janitor->fd);
    janitor->pid = 0;
}
