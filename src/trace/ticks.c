#include "trace/ticks.h"

#include "base/clock.h"

#include <fcntl.h>
#include <hotlens.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    READING_TRIES = 4,
    JITTER_NS = 50, /* of a reading. Following less than this would only add noise to durations */
};
#define LONGEST_PAUSE_TICKS (UINT64_C(1) << 42)

bool counter_is_reliable(void)
{
    const char *choice = getenv("HOTLENS_CLOCK");
    if (choice && strcmp(choice, "system") == 0)
        return false;
    /* A source that the kernel has caught drifting leaves this list. */
    int fd = open("/sys/devices/system/clocksource/clocksource0/available_clocksource", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char sources[256] = " ";
    ssize_t size = read(fd, sources + 1, sizeof sources - 2);
    close(fd);
    return size > 0 && (strstr(sources, " tsc ") || strstr(sources, " arch_sys_counter "));
}

struct clock_reading clock_reading_now(bool uses_counter)
{
    uint64_t now_ns = clock_now_ns();
    struct clock_reading best = {now_ns, now_ns};
    uint64_t best_width = UINT64_MAX;
    for (int try = 0; uses_counter && try < READING_TRIES; try++) {
        uint64_t before_ns = now_ns;
        uint64_t ticks = hl_counter_();
        now_ns = clock_now_ns();
        if (now_ns - before_ns < best_width) {
            best_width = now_ns - before_ns;
            best = (struct clock_reading){ticks, before_ns + best_width / 2};
        }
    }
    return best;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

void tick_clock_update(struct tick_clock *clock, struct clock_reading now)
{
    struct clock_reading latest = clock->latest;
    clock->latest = now;
    if (!latest.ns) {
        clock->first = clock->scale.anchor = now;
        return;
    }
    uint64_t error_ns = distance(tick_scale_ns(&clock->scale, now.ticks << WORD_CODE_BITS), now.ns);
    bool has_rate = latest.ns - clock->first.ns >= NS_PER_MS || clock->before_jump.ns_per_tick;
    clock->has_jumped = has_rate && (now.ticks - latest.ticks > LONGEST_PAUSE_TICKS ||
                                     error_ns > NS_PER_MS + (now.ns - latest.ns) / 1000);
    if (clock->has_jumped) {
        clock->before_jump = clock->scale;
        clock->before_jump.anchor = latest;
        clock->first = clock->scale.anchor = now;
    } else if (now.ticks > clock->first.ticks &&
               (!has_rate || error_ns > JITTER_NS || now.ticks - clock->scale.anchor.ticks > LONGEST_PAUSE_TICKS / 2)) {
        unsigned __int128 span = (unsigned __int128)(now.ns - clock->first.ns) << 32;
        clock->scale = (struct tick_scale){now, (int64_t)(span / (now.ticks - clock->first.ticks))};
    }
}

uint64_t tick_clock_ns(const struct tick_clock *clock, uint64_t word)
{
    bool is_older = clock->has_jumped && llabs(ticks_since_anchor(&clock->before_jump, word)) <
                                             llabs(ticks_since_anchor(&clock->scale, word));
    return tick_scale_ns(is_older ? &clock->before_jump : &clock->scale, word);
}
