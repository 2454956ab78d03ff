/* Signals, statuses and job control as a program sees them. Each case also passes untraced. */
#include "check.h"

#include <sys/epoll.h>
#include <sys/time.h>

static volatile sig_atomic_t delivered;
static volatile sig_atomic_t is_out_of_order;
static int wake_fd = -1;

static void count(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (number == SIGRTMIN && (info->si_code != SI_QUEUE || info->si_value.sival_int != delivered))
        is_out_of_order = 1;
    delivered++;
    if (wake_fd >= 0)
        CHECK(write(wake_fd, "", 1) == 1);
}

static void handle(int number, int flags)
{
    delivered = 0;
    sigaction(number, &(struct sigaction){.sa_sigaction = count, .sa_flags = SA_SIGINFO | flags}, NULL);
}

static void set_alarms(long interval_us)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, interval_us}, {0, interval_us}}, NULL);
}

static void queued_case(void)
{
    handle(SIGRTMIN, SA_RESTART);
    pid_t parent = getpid();
    pid_t sender = fork();
    for (int i = 0; !sender; i++) {
        if (i == 500)
            _exit(0);
        CHECK(sigqueue(parent, SIGRTMIN, (union sigval){.sival_int = i}) == 0);
        burn_ns(100000);
    }
    while (delivered < 500)
        continue;
    CHECK(status_of(sender, 0) == 0 && delivered == 500 && !is_out_of_order);
}

/* The first alarm that comes during the wait must end it, whatever stop it coincides with. */
static void eintr_case(void)
{
    int epoll_fd = epoll_create1(0);
    int ends[2];
    CHECK(pipe(ends) == 0);
    sigset_t alarm_only, none;
    sigemptyset(&none);
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    handle(SIGALRM, SA_RESTART);
    sigprocmask(SIG_BLOCK, &alarm_only, NULL);
    for (int i = 1; i <= 1000; i++) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 1 + i % 100}}, NULL);
        struct epoll_event event;
        CHECK(epoll_pwait(epoll_fd, &event, 1, 20000, &none) == -1 && errno == EINTR && delivered == i);
    }
    sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);

    handle(SIGALRM, 0);
    set_alarms(5000);
    static char bytes[1 << 22];
    CHECK(read(ends[0], bytes, 1) == -1 && errno == EINTR);
    long size = write(ends[1], bytes, sizeof bytes);
    CHECK(size > 0 && size < (long)sizeof bytes);
    set_alarms(0);
}

static void restart_case(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    wake_fd = ends[1];
    handle(SIGALRM, SA_RESTART);
    set_alarms(1000);
    char byte;
    for (int i = 0; i < 100; i++)
        CHECK(read(ends[0], &byte, 1) == 1);
    set_alarms(0);
    wake_fd = -1;
}

static void statuses_case(void)
{
    static const int fatal[] = {SIGTERM, SIGKILL, SIGUSR1, SIGPIPE};
    for (int i = 0; i < 40; i++) {
        pid_t pid = fork();
        if (!pid) {
            burn_ns(i * 20000L);
            if (i % 2)
                (void)raise(fatal[i / 2 % 4]);
            _exit(i);
        }
        int status = status_of(pid, 0);
        CHECK(i % 2 ? WIFSIGNALED(status) && WTERMSIG(status) == fatal[i / 2 % 4] : status == W_EXITCODE(i, 0));
    }
}

static void *burn_for_ever(void *unused)
{
    for (;;)
        burn_ns(MS);
    return unused;
}

static void stop_case(void)
{
    pid_t pid = fork();
    if (!pid) {
        start_thread(burn_for_ever);
        burn_for_ever(NULL);
    }
    clockid_t clock;
    CHECK(clock_getcpuclockid(pid, &clock) == 0);
    for (int i = 0; i < 5; i++) {
        for (long until = read_clock(clock) + 10 * MS; read_clock(clock) < until;)
            sleep_ns(MS);
        kill(pid, SIGSTOP);
        CHECK(status_of(pid, WUNTRACED) == W_STOPCODE(SIGSTOP));
        sleep_ns(10 * MS);
        long used = read_clock(clock);
        sleep_ns(30 * MS);
        CHECK(read_clock(clock) - used < 5 * MS);
        kill(pid, SIGCONT);
        CHECK(WIFCONTINUED(status_of(pid, WCONTINUED)));
    }
    kill(pid, SIGKILL);
    CHECK(status_of(pid, 0) == SIGKILL);
}

/* Says when it is ready, and then how many requests to end it got. */
static void count_requests_case(void)
{
    static const int requests[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (int i = 0; i < 4; i++)
        handle(requests[i], SA_RESTART);
    printf("ready %d\n", getpid());
    (void)fflush(stdout);
    while (!delivered)
        burn_ns(MS);
    for (long until = now_ns() + 200 * MS; now_ns() < until;)
        sleep_ns(MS);
    printf("got %d\n", delivered);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        {"queued", queued_case},
        {"eintr", eintr_case},
        {"restart", restart_case},
        {"statuses", statuses_case},
        {"stop", stop_case},
        {"count_requests", count_requests_case},
        {0},
    };
    CHECK(argc > 1);
    return run_cases(cases, argv + 1);
}
