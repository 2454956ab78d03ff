/* Prints the nanoseconds that a GL call takes. With no context it does nothing, so that is the cost of tracing it. */
#include <GL/gl.h>
#include <stdio.h>
#include <time.h>

enum {
    CALLS = 1000000
};

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(void)
{
    double start = now_ns();
    for (int i = 0; i < CALLS; i++)
        glClearColor(0, 0, 0, 1);
    printf("%f\n", (now_ns() - start) / CALLS);
}
