/* Loads, then makes frames. The arguments are their number, and the draws in each. */
#include "../../../include/hotlens.h"

#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    long frames = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    long draws = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    HL_BEGIN("load");
    usleep(2000);
    HL_END("load");
    hl_frame();
    for (long frame = 0; frame < frames; frame++) {
        for (long i = 0; i < draws; i++) {
            HL_ZONE("draw");
            usleep(100);
            HL_COUNT("bytes", 64);
        }
        HL_GAUGE("queue", (double)draws);
        hl_frame();
    }
    return 0;
}
