#include "layers.h"

#include <hotlens.h>

static void draw_scene()
{
    HL_ZONE("scene");
    for (int mesh = 1; mesh <= 8; mesh++)
        tracker_draw(mesh * 1000);
}

int main()
{
    for (int frame = 0; frame < 60; frame++) {
        draw_scene();
        tracker_swap();
        hl_frame();
    }
}
