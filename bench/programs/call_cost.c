/* Prints the CPU and wall time of a call of probed() in nanoseconds. Arguments: the calls, and the frames above them.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline, noclone)) long probed(long number)
{
    __asm__ volatile("nop; nop; nop; nop; nop; nop" : "+r"(number)); /* uftrace leaves a tiny function alone */
    return number + 1;
}

static double now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static __attribute__((noinline)) long descend(long calls, long frames)
{
    long sum = 0;
    if (frames > 1)
        sum = descend(calls, frames - 1);
    for (long i = 0; frames <= 1 && i < calls; i++)
        sum = probed(sum);
    __asm__ volatile("" : "+r"(sum));
    return sum;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long calls = atol(argv[1]);
    double cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    double wall_ns = now_ns(CLOCK_MONOTONIC);
    descend(calls, atol(argv[2]));
    printf("cost %f %f\n", (now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) / (double)calls,
           (now_ns(CLOCK_MONOTONIC) - wall_ns) / (double)calls);
    return 0;
}
