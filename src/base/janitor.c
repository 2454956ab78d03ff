#include "base/janitor.h"

#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* A shell and not a fork, which would hold on to all our memory. Its own session keeps Ctrl-C away from it. */
static void start(struct janitor *janitor, const char *script, const char *first, const char *second)
{
    *janitor = (struct janitor){0};
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0)
        return;
    char *argv[] = {"sh", "-c", (char *)script, "hotlens-janitor", (char *)first, (char *)second, NULL};
    struct spawn_plan plan = {"/bin/sh", argv, (char *[]){NULL}, gate[0], "/dev/null", .has_own_session = true};
    pid_t pid;
    if (spawn_program(&plan, &pid) == 0)
        *janitor = (struct janitor){pid, gate[1]};
    else
        close(gate[1]);
    close(gate[0]);
}

char *janitor_choose_path(struct janitor *janitor, const char *folder, const char *prefix)
{
    g_autofree char *unique = g_uuid_string_random();
    char *path = g_strconcat(folder, "/", prefix, unique, NULL);
    start(janitor, "read -r _; exec rm -rf -- \"$1\"", path, NULL);
    return path;
}

char *janitor_choose_successor(struct janitor *janitor, const char *path)
{
    g_autofree char *unique = g_uuid_string_random();
    char *successor = g_strdup_printf("%s.%.8s", path, unique);
    start(janitor, "read -r _; [ -e \"$2\" ] || exec mv -- \"$1\" \"$2\"; exec rm -rf -- \"$1\"", successor, path);
    return successor;
}

void janitor_watch_group(struct janitor *janitor, pid_t group)
{
    g_autofree char *number = g_strdup_printf("-%d", group);
    start(janitor, "read -r _; kill -s TERM -- \"$1\"", number, NULL);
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
