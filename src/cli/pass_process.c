#include "cli/pass_process.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/janitor.h"
#include "base/spawn.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE_NS (10 * NS_PER_SECOND) /* for the command to end and for its pass to be written */

/* A later run has a session of its own, so that all of it can be ended and none of it can use the terminal. */
static int spawn(const struct pass_process *process, const sigset_t *mask, pid_t *pid)
{
    int input_fd = process->input_fd == STDIN_FILENO ? SPAWN_OWN_INPUT : process->input_fd;
    struct spawn_plan plan = {OWN_PROGRAM,
                              process->argv,
                              environ,
                              input_fd,
                              process->log,
                              .mask = mask,
                              .has_own_session = process->log != NULL};
    return spawn_program(&plan, pid);
}

static void await_end(struct pass_process *process, pid_t pid, const sigset_t *handled)
{
    uint64_t deadline_ns = process->limit_ns ? clock_now_ns() + process->limit_ns : UINT64_MAX;
    struct janitor janitor = {0};
    if (process->log) /* nobody could see it or stop it, were we killed */
        janitor_watch_group(&janitor, pid);
    siginfo_t info = {0};
    while (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && !info.si_pid) {
        uint64_t now_ns = clock_now_ns();
        uint64_t left_ns = MIN(deadline_ns - MIN(now_ns, deadline_ns), NS_PER_SECOND - 1);
        int number = sigtimedwait(handled, &info, &(struct timespec){.tv_nsec = (long)left_ns});
        bool is_stop = number > 0 && number != SIGCHLD;
        process->stop_signal = is_stop ? number : process->stop_signal;
        if (is_stop && !process->log && info.si_code != SI_KERNEL) /* a terminal signals the whole group itself */
            kill(pid, number);
        if (process->log && (is_stop || clock_now_ns() >= deadline_ns)) {
            kill(-pid, process->was_cut ? SIGKILL : SIGTERM);
            process->was_cut = true;
            deadline_ns = clock_now_ns() + GRACE_NS;
        }
        info.si_pid = 0;
    }
    if (process->was_cut)
        kill(-pid, SIGKILL); /* before it is reaped, while the number is still its own */
    janitor_dismiss(&janitor);
    int status = 0;
    waitpid(pid, &status, 0);
    process->exit_status = shell_exit_status(status);
}

bool pass_process_run(struct pass_process *process, GError **error)
{
    static const int stopping[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t handled;
    sigset_t previous;
    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(stopping); i++) {
        struct sigaction action;
        if (sigaction(stopping[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&handled, stopping[i]);
    }
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, the kernel discards exit statuses */
    pthread_sigmask(SIG_BLOCK, &handled, &previous);
    pid_t pid;
    int cause = spawn(process, &previous, &pid);
    if (!cause)
        await_end(process, pid, &handled);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return !cause || fail(error, "cannot start hotlens %s: %s", process->argv[1], g_strerror(cause));
}
