/* Waits for a child, which sleeps for two thirds of that time. */
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink;

__attribute__((noinline)) static void nap(void)
{
    sink = usleep(100000);
}

int main(void)
{
    if (fork() != 0)
        return waitpid(-1, NULL, 0) < 0;
    nap();
    sink = usleep(50000);
    return 0;
}
