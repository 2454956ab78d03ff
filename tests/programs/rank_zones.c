/* `rank_zones MS [TURNS]` sleeps that long in one zone, and then loops in it. */
#include <hotlens.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    HL_ZONE("step");
    int status = usleep(argc > 1 ? (unsigned)atoi(argv[1]) * 1000 : 0);
    for (volatile int turns = argc > 2 ? atoi(argv[2]) : 0; turns > 0;)
        turns = turns - 1;
    return status;
}
