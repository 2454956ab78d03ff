/* Ranks that do the same work, but for one: `mpi_imbalance RANK` gives it four times as much, and
 * `mpi_imbalance RANK sleep` makes it sleep instead. The others wait for it in a barrier. */
#include <mpi/mpi.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    UNIT_MS = 60
};

static volatile double sink;

static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static __attribute__((noinline)) void solve(int units)
{
    for (double end = cpu_ms() + units * UNIT_MS; cpu_ms() < end;)
        for (int i = 0; i < 100000; i++)
            sink += i;
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int is_slow = argc > 1 && rank == atoi(argv[1]);
    solve(is_slow && argc == 2 ? 4 : 1);
    if (is_slow && argc > 2)
        usleep(8 * UNIT_MS * 1000);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
