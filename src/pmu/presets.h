/* What events measure, whatever the CPU calls them, and the presets of record -e. Both are in data/sampling.txt. */
#pragma once

#include "pmu/event_list.h"

/* In the order of their rows. */
enum event_role {
    ROLE_WORK, /* time, cycles or instructions */
    ROLE_L1_MISS,
    ROLE_L2_MISS,
    ROLE_LAST_LEVEL_MISS,
    ROLE_BRANCH_MISS,
    ROLE_TLB_MISS,
    ROLE_TLB_WALK,
    ROLE_CODE_TLB_WALK,
    ROLE_FRONTEND_STALL,
    ROLE_BACKEND_STALL,
    ROLE_MEMORY_STALL,
    ROLE_UNKNOWN
};

/* By its name alone, so that it works for every source of profiles. */
enum event_role event_role(const char *name);

/* Such as "cache", or with modifiers "cache:u". */
bool is_preset(const char *text);

struct preset_choice {
    GPtrArray *events;  /* in perf's syntax */
    GPtrArray *lacking; /* in words: what the machine has no event for */
};

/* Adds to both lists, which free their items. An event counts as there if sysfs and the CPU's model say so and `opens`,
 * if given, agrees. With `has_period`, cycles keep a frequency of their own: a period that suits misses would be
 * thousands of times too short. Fails if the machine has nothing but cycles. */
bool preset_expand(struct pmu_host *host, const char *text, bool has_period, bool (*opens)(const struct event_spec *),
                   struct preset_choice *choice, GError **error);
