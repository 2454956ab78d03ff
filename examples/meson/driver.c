#include "layers.h"

#include <hotlens.h>
#include <unistd.h>

void driver_upload(int bytes)
{
    HL_FUNCTION();
    HL_COUNT("bytes uploaded", bytes);
    for (volatile int copied = 0; copied < bytes; copied++)
        continue;
}

void driver_submit(void)
{
    HL_FUNCTION();
    HL_ZONE("wait for fence");
    usleep(500);
}
