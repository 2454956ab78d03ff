/* A made-up game loop for the visual report: frames of nested zones, a GPU queue, a gauge, and one slow frame. */
#include "../../include/hotlens.h"

enum {
    FRAMES = 60,
    SLOW_FRAME = 41,
};

static void spin(long microseconds)
{
    for (uint64_t end_ns = hl_now_ns() + 1000 * (uint64_t)microseconds; hl_now_ns() < end_ns;)
        continue;
}

static void update(int frame)
{
    HL_FUNCTION();
    for (int body = 0; body < 3; body++) {
        HL_ZONE("physics");
        spin(100 + 20 * (frame % 5));
    }
    if (frame == SLOW_FRAME) {
        HL_ZONE("load_level");
        spin(12000);
    }
}

static void render(int frame)
{
    HL_FUNCTION();
    uint64_t start_ns = hl_now_ns();
    for (int pass = 0; pass < 2; pass++) {
        HL_ZONE("draw");
        spin(250 + 10 * (frame % 7));
        HL_COUNT("triangles", 1000);
    }
    hl_gpu_span(HL_ID("graphics queue"), HL_ID("shade"), start_ns + 200000, hl_now_ns());
}

int main(void)
{
    hl_frame();
    for (int frame = 1; frame <= FRAMES; frame++) {
        HL_GAUGE("jobs waiting", frame * 5 % 12);
        update(frame);
        render(frame);
        hl_frame();
    }
    return 0;
}
