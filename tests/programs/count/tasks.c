#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char *program;
static pthread_barrier_t all_started;

static void *spin_thread(void *rounds)
{
    pthread_barrier_wait(&all_started);
    spin((long)rounds);
    return NULL;
}

/* Twice over, four threads at once spin 100,000 to 400,000 rounds. */
static void threads(void)
{
    pthread_t started[4];
    pthread_barrier_init(&all_started, NULL, 4);
    for (int wave = 0; wave < 2; wave++) {
        for (long i = 0; i < 4; i++)
            CHECK(pthread_create(&started[i], NULL, spin_thread, (void *)(100000 * (i + 1))) == 0);
        for (int i = 0; i < 4; i++)
            pthread_join(started[i], NULL);
    }
}

static void expect_status(pid_t child, int expected)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == expected);
}

static void spins_7(void)
{
    spin(7);
}

/* The parent spins 1000 rounds, a forked child 50, and three programs that are exec'd 7 each. */
static void children(void)
{
    char *argv[] = {program, "spins_7", NULL};
    spin(1000);
    pid_t child = fork();
    if (!child) {
        spin(50);
        _exit(3);
    }
    expect_status(child, 3);
    child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): it is what is being tested
    if (!child) {
        execv("/proc/self/exe", argv);
        _exit(1);
    }
    expect_status(child, 0);
    CHECK(posix_spawn(&child, "/no/such/program", NULL, NULL, argv, environ) == ENOENT);
    CHECK(posix_spawn(&child, program, NULL, NULL, argv, environ) == 0);
    expect_status(child, 0);
    fexecve(open(program, O_PATH | O_CLOEXEC), argv, environ);
    CHECK(!"reached");
}

static void *fork_and_start_thread(void *unused)
{
    pid_t child = fork();
    if (!child) {
        threads();
        _exit(0);
    }
    expect_status(child, 0);
    return unused;
}

static void fork_in_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, fork_and_start_thread, NULL) == 0);
    pthread_exit(NULL);
}

/* Prints what a program can learn of itself. */
static void identity(void)
{
    char text[4096] = "";
    CHECK(readlink("/proc/self/exe", text, sizeof text - 1) > 0);
    puts(text);
    prctl(PR_GET_NAME, text);
    printf("%s %s %d\n", text, (const char *)getauxval(AT_EXECFN), open("/dev/null", O_RDONLY));
    for (char **variable = environ; *variable; variable++)
        puts(*variable);
    struct timespec now;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0 && sched_getcpu() >= 0);
}

static void closes_everything(void)
{
    for (int fd = 3; fd < 1024; fd++)
        CHECK(fcntl(fd, F_GETFD) == -1 && close(fd) == -1);
    CHECK(dup2(1, 1023) == 1023 || errno == EBADF);
    closefrom(3);
    execl(program, program, "spins_7", NULL);
    CHECK(!"reached");
}

static void aborts(void)
{
    spin(1000);
    abort();
}

static void is_killed(void)
{
    spin(1000);
    raise(SIGKILL);
}

static void ignore_signal(int number)
{
    (void)number;
}

/* The child spins 50 rounds. */
static void clones(void)
{
    int pid_fd = -1;
    struct clone_args arguments = {
        .flags = CLONE_PIDFD | CLONE_CLEAR_SIGHAND, .pidfd = (uintptr_t)&pid_fd, .exit_signal = SIGCHLD};
    CHECK(syscall(SYS_clone3, &arguments, 8) == -1 && errno == EINVAL);
    CHECK(syscall(SYS_clone3, NULL, sizeof arguments) == -1 && errno == EFAULT);
    signal(SIGUSR1, ignore_signal);
    signal(SIGFPE, SIG_IGN);
    long child = syscall(SYS_clone3, &arguments, sizeof arguments);
    if (!child) {
        spin(50);
        _exit(signal(SIGUSR1, SIG_DFL) == SIG_DFL && signal(SIGFPE, SIG_DFL) == SIG_IGN ? 7 : 1);
    }
    siginfo_t end;
    CHECK(waitid(P_PIDFD, pid_fd, &end, WEXITED) == 0 && end.si_pid == child && end.si_status == 7);
}

/* Answers each line of input by spinning that many rounds. */
static void serves(void)
{
    char line[32];
    for (puts("ready"); fflush(stdout) == 0 && fgets(line, sizeof line, stdin); puts("done"))
        spin(atol(line));
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {{"threads", threads},
                                          {"spins_7", spins_7},
                                          {"children", children},
                                          {"fork_in_thread", fork_in_thread},
                                          {"identity", identity},
                                          {"closes_everything", closes_everything},
                                          {"aborts", aborts},
                                          {"is_killed", is_killed},
                                          {"serves", serves},
                                          {"clones", clones},
                                          {0}};
    program = argv[0];
    return play_scene(scenes, argv[argc - 1]);
}
