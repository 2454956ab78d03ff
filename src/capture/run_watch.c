#include "capture/run_watch.h"

#include "base/clock.h"
#include "capture/child.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <unistd.h>

#define GRACE_NS (2 * NS_PER_SECOND) /* from SIGTERM to SIGKILL */

struct run_watch {
    struct child *child;
    uint64_t duration_ns;
    uint64_t deadline_ns; /* on CLOCK_MONOTONIC, as the alarm is; 0 for none */
    bool has_begun;
    bool is_stop_requested;
    pid_t changed_tid;
    int signal_fd;
    sigset_t previous_mask;
};

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

struct run_watch *run_watch_new(struct child *child, uint64_t duration_ns)
{
    struct run_watch *watch = g_new(struct run_watch, 1);
    *watch = (struct run_watch){.child = child, .duration_ns = duration_ns};

    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    sigaddset(&handled, SIGALRM);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGQUIT);
    if (child || !is_ignored(SIGHUP)) /* nohup */
        sigaddset(&handled, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &handled, &watch->previous_mask);
    watch->signal_fd = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC);
    return watch;
}

int run_watch_fd(const struct run_watch *watch)
{
    return watch->signal_fd;
}

static void set_deadline(struct run_watch *watch, uint64_t delay_ns)
{
    if (__builtin_add_overflow(clock_read_ns(CLOCK_MONOTONIC), delay_ns, &watch->deadline_ns) || !delay_ns)
        watch->deadline_ns = delay_ns = 0;
    uint64_t delay_us = (delay_ns + 999) / 1000;
    struct itimerval timer = {.it_value = {(time_t)(delay_us / 1000000), (suseconds_t)(delay_us % 1000000)}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

static void handle_deadline(struct run_watch *watch)
{
    struct child *child = watch->child;
    if (!child || child->has_exited) {
        watch->is_stop_requested = true;
        set_deadline(watch, 0);
    } else if (!child->was_timed_out) {
        child->was_timed_out = true;
        kill(child->pid, SIGTERM);
        kill(child->pid, SIGCONT); /* a stopped command could not act on it */
        set_deadline(watch, GRACE_NS);
    } else {
        kill(child->pid, SIGKILL);
        set_deadline(watch, 0);
    }
}

/* A terminal signals its whole foreground group, except that a hang-up goes to the session's leader alone. */
static bool has_reached_command(const struct signalfd_siginfo *info, const struct child *child)
{
    if (info->ssi_code != SI_KERNEL)
        return (pid_t)info->ssi_pid == child->pid;
    if (info->ssi_signo == SIGHUP && getsid(0) == getpid())
        return false;
    return getpgid(child->pid) == getpgrp();
}

static void handle_request_to_end(struct run_watch *watch, const struct signalfd_siginfo *info)
{
    if (!watch->child)
        watch->is_stop_requested = true;
    else if (!watch->child->has_exited && !has_reached_command(info, watch->child))
        kill(watch->child->pid, (int)info->ssi_signo);
}

bool run_watch_attend(struct run_watch *watch)
{
    bool has_child_changed = !watch->has_begun;
    if (!watch->has_begun && watch->duration_ns)
        set_deadline(watch, watch->duration_ns);
    watch->has_begun = true;

    struct signalfd_siginfo pending[8]; /* more than can be pending at once */
    ssize_t size = read(watch->signal_fd, pending, sizeof pending);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *pending; i++) {
        if (pending[i].ssi_signo == SIGCHLD) {
            has_child_changed = true;
            watch->changed_tid = (pid_t)pending[i].ssi_pid;
        } else if (pending[i].ssi_signo != SIGALRM || !watch->duration_ns) {
            handle_request_to_end(watch, &pending[i]);
        }
    }
    if (watch->deadline_ns && clock_read_ns(CLOCK_MONOTONIC) >= watch->deadline_ns)
        handle_deadline(watch);
    return has_child_changed;
}

pid_t run_watch_changed_task(const struct run_watch *watch)
{
    return watch->changed_tid;
}

bool run_watch_is_over(struct run_watch *watch)
{
    run_watch_attend(watch);
    return watch->child ? child_reap(watch->child) : watch->is_stop_requested;
}

void run_watch_free(struct run_watch *watch)
{
    if (!watch)
        return;
    set_deadline(watch, 0);
    /* A Ctrl-C that ended the command must not end hotlens as well, before it has reported. */
    struct signalfd_siginfo pending[8];
    while (read(watch->signal_fd, pending, sizeof pending) > 0)
        continue;
    close(watch->signal_fd);
    pthread_sigmask(SIG_SETMASK, &watch->previous_mask, NULL);
    g_free(watch);
}
