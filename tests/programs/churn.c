/* churn ROUNDS PAUSE_US: each round has a thread and a process that come and go, with a zone in each.
 * It appends "<" to the file $CHURN_LOG when it starts, and ">" after the last round or "!" after a wrong one. */
#include <fcntl.h>
#include <hotlens.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) void *step(void *result)
{
    HL_ZONE("step");
    for (int i = 0; i < 300000; i++)
        __asm__ volatile("" : : : "memory");
    return result;
}

static bool run_round(void *token)
{
    pthread_t thread;
    void *result = NULL;
    if (pthread_create(&thread, NULL, step, token) != 0 || pthread_join(thread, &result) != 0 || result != token)
        return false;
    pid_t child = fork();
    if (child == 0)
        _exit(step(token) != token);
    int status;
    return waitpid(child, &status, 0) == child && (status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT));
}

int main(int argc, char **argv)
{
    const char *path = getenv("CHURN_LOG");
    int log = open(path ? path : "/dev/null", O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (argc != 3 || write(log, "<", 1) != 1)
        return 2;
    bool is_right = true;
    for (long round = strtol(argv[1], NULL, 10); is_right && round > 0; round--) {
        is_right = run_round(argv);
        usleep((useconds_t)strtol(argv[2], NULL, 10));
    }
    return write(log, is_right ? ">" : "!", 1) != 1;
}
