#include "layers.h"

#include <hotlens.h>

void tracker_draw(int vertices)
{
    HL_FUNCTION();
    driver_upload(vertices * 12);
}

void tracker_swap(void)
{
    HL_FUNCTION();
    driver_submit();
}
