/* What an event measures, told by its name, so that findings work on every source of profiles. */
#pragma once

#include "model/profile.h"

enum event_role {
    ROLE_UNKNOWN,
    ROLE_WORK, /* time, cycles or instructions */
    ROLE_L1_MISS,
    ROLE_L2_MISS,
    ROLE_LAST_LEVEL_MISS,
    ROLE_TLB_MISS,
    ROLE_BRANCH_MISS,
    ROLE_FRONTEND_STALL,
    ROLE_BACKEND_STALL,
    ROLE_COUNT
};

enum event_role event_role(const struct profile_event *event);
