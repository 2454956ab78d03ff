/* `rank_zones MS` spends that long in one zone. */
#include <hotlens.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    HL_ZONE("step");
    return usleep(argc > 1 ? (unsigned)atoi(argv[1]) * 1000 : 0);
}
