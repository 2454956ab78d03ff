#include "base/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

int spawn_program(const struct spawn_plan *plan, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (plan->input_fd == SPAWN_NO_INPUT)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    else if (plan->input_fd != SPAWN_OWN_INPUT)
        posix_spawn_file_actions_adddup2(&actions, plan->input_fd, STDIN_FILENO);
    if (plan->log) {
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, plan->log, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    }
    if (plan->shared_fd) /* onto itself, which clears its FD_CLOEXEC */
        posix_spawn_file_actions_adddup2(&actions, *plan->shared_fd, *plan->shared_fd);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    if (plan->mask)
        posix_spawnattr_setsigmask(&attributes, plan->mask);
    posix_spawnattr_setflags(&attributes, (plan->mask ? POSIX_SPAWN_SETSIGMASK : 0) |
                                              (plan->has_own_session ? POSIX_SPAWN_SETSID : 0));
    int cause = posix_spawn(pid, plan->path, &actions, &attributes, plan->argv, plan->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

int shell_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
