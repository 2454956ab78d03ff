#include "capture/child.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/spawn.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static G_NORETURN void exec_when_released(int gate_fd, const sigset_t *mask, const char *file, char *const *argv)
{
    char go;
    /* End of file means that hotlens died or gave up, and then the command must not run. */
    if (TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) != 1)
        _exit(125);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(file, argv);
    int cause = errno;
    send(gate_fd, &cause, sizeof cause, MSG_NOSIGNAL);
    _exit(cause == ENOENT ? 127 : 126);
}

struct child *child_prepare(char *const *argv, GError **error)
{
    return child_prepare_file(argv[0], argv, error);
}

struct child *child_prepare_file(const char *file, char *const *argv, GError **error)
{
    int gate[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0) {
        fail_errno(error, "cannot start %s", argv[0]);
        return NULL;
    }
    AUTO_FD int child_end = gate[1];
    /* Ctrl-C takes effect at the release. Were the child to die while it is attached to, that would seem a refusal. */
    sigset_t ending;
    sigset_t mask;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGHUP);
    sigaddset(&ending, SIGQUIT);
    pthread_sigmask(SIG_BLOCK, &ending, &mask);
    pid_t pid = fork();
    if (pid)
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (pid < 0) {
        fail_errno(error, "cannot start %s", argv[0]);
        close(gate[0]);
        return NULL;
    }
    if (pid == 0) {
        close(gate[0]);
        exec_when_released(child_end, &mask, file, argv);
    }
    /* If SIGCHLD came to us ignored, the kernel would discard the exit status. */
    (void)signal(SIGCHLD, SIG_DFL);

    struct child *child = g_new(struct child, 1);
    *child = (struct child){.pid = pid, .gate_fd = gate[0], .program = g_strdup(argv[0])};
    return child;
}

void child_release(struct child *child)
{
    child->is_released = true;
    child->started_ns = clock_now_ns();
    send(child->gate_fd, "", 1, MSG_NOSIGNAL); /* if a signal has killed it already, reaping says so */
}

bool child_confirm_exec(struct child *child, GError **error)
{
    int cause;
    if (TEMP_FAILURE_RETRY(recv(child->gate_fd, &cause, sizeof cause, MSG_WAITALL)) != sizeof cause)
        return true;
    return fail_as(error, cause == ENOENT ? ERROR_NOT_FOUND : ERROR_NOT_EXECUTABLE, "cannot run %s: %s", child->program,
                   g_strerror(cause));
}

static bool reap(struct child *child, int options)
{
    int status;
    if (!child->has_exited && TEMP_FAILURE_RETRY(wait4(child->pid, &status, options, &child->usage)) > 0 &&
        !WIFSTOPPED(status)) {
        child->has_exited = true;
        child->wait_status = status;
        child->exited_ns = clock_now_ns();
    }
    return child->has_exited;
}

bool child_start(struct child *child, GError **error)
{
    child_release(child);
    if (child_confirm_exec(child, error))
        return true;
    reap(child, 0);
    return false;
}

bool child_reap(struct child *child)
{
    return reap(child, WNOHANG);
}

int child_exit_status(const struct child *child)
{
    return child->was_timed_out ? 0 : shell_exit_status(child->wait_status);
}

bool child_was_interrupted(const struct child *child)
{
    return WIFSIGNALED(child->wait_status) && WTERMSIG(child->wait_status) == SIGINT;
}

void child_free(struct child *child)
{
    if (!child)
        return;
    close(child->gate_fd);
    if (!child->is_released && !child->has_exited) {
        kill(child->pid, SIGKILL);
        reap(child, 0);
    }
    g_free(child->program);
    g_free(child);
}
