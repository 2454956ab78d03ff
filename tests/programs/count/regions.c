/* Each call of spin() has a number of rounds that shows which of them were counted. */
#include "check.h"

#include <valgrind/callgrind.h>

#define SEPARATE __attribute__((noinline, used))

static SEPARATE void chosen(int depth)
{
    spin(10);
    if (depth)
        chosen(depth - 1);
    __asm__ volatile("");
}

static SEPARATE void chosen_by_tail_call(void)
{
    chosen(0);
}

/* chosen() runs 5 times. */
static void toggles(void)
{
    void (*volatile by_pointer)(int) = chosen;
    spin(1000);
    chosen(2);
    spin(1000);
    by_pointer(0);
    chosen_by_tail_call();
    spin(1000);
}

static void collects(void)
{
    spin(1);
    CALLGRIND_TOGGLE_COLLECT;
    spin(10);
    CALLGRIND_TOGGLE_COLLECT;
    spin(100);
}

static void instruments(void)
{
    spin(1);
    CALLGRIND_START_INSTRUMENTATION;
    spin(10);
    CALLGRIND_STOP_INSTRUMENTATION;
    spin(100);
    CHECK(!RUNNING_ON_VALGRIND);
}

static void dumps(void)
{
    spin(1);
    CALLGRIND_ZERO_STATS;
    spin(10);
    CALLGRIND_DUMP_STATS_AT("after ten");
    spin(100);
    CALLGRIND_DUMP_STATS;
    spin(1000);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"toggles", toggles}, {"collects", collects}, {"instruments", instruments}, {"dumps", dumps}, {0}};
    return play_scene(scenes, argv[argc - 1]);
}
