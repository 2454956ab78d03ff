/* Stands for the reader's program in the manual's commands, so it has the functions and the thread that they name. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#if __has_include(<hotlens.h>)
#include <hotlens.h>
#else
#define HL_FUNCTION()
#define hl_frame()
#endif

double parse(void);
double solve(void);

__attribute__((noinline)) double parse(void)
{
    HL_FUNCTION();
    volatile double sum = 1;
    for (int i = 1; i < 200000; i++)
        sum = 1 + i / sum;
    return sum;
}

__attribute__((noinline)) double solve(void)
{
    HL_FUNCTION();
    void *volatile memory = malloc(100);
    free(memory);
    return parse() + 1;
}

int main(int argc, char **argv)
{
    prctl(PR_SET_NAME, "render");
    /* For the commands that take a running process. */
    int waits = argc > 1 && strcmp(argv[1], "--wait") == 0;
    printf("%d\n", getpid());
    fflush(stdout);
    double sum = 0;
    for (int i = 0; i < (waits ? 20000 : 12); i++) {
        sum += solve();
        hl_frame();
        if (waits || i == 5)
            usleep(5000);
    }
    return sum < 0;
}
