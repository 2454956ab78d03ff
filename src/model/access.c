#include "model/access.h"

const char *const operation_names[OPERATION_COUNT] = {"", "load", "store", "branch", "other"};

const char *const level_names[LEVEL_COUNT] = {
    "unknown", "L1",  "fill buffer",  "L1 miss", "L2",         "L2 miss",    "L3",  "peer cache",
    "L3 miss", "RAM", "remote cache", "remote",  "remote RAM", "far memory", "I/O",
};

uint16_t level_traits(enum level level)
{
    if (level == LEVEL_UNKNOWN || level == LEVEL_IO)
        return 0;
    return TRAIT(L1_KNOWN) | (level != LEVEL_L1 ? TRAIT(L1_MISS) : 0) |
           (level != LEVEL_L1_MISS && level != LEVEL_L2_MISS ? TRAIT(LLC_KNOWN) : 0) |
           (level >= LEVEL_L3_MISS ? TRAIT(LLC_MISS) : 0) |
           (level >= LEVEL_REMOTE_CACHE && level <= LEVEL_REMOTE_RAM ? TRAIT(REMOTE) : 0) |
           (level == LEVEL_PEER_CACHE || level == LEVEL_REMOTE_CACHE ? TRAIT(SNOOP_KNOWN) | TRAIT(SNOOPED) : 0);
}
