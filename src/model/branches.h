/* What the CPU's records of its latest taken branches add up to. A zeroed list is empty. */
#pragma once

#include "base/id_map.h"
#include "base/vec.h"

#include <stdbool.h>

struct branch_site {
    uint32_t location;
    uint64_t records;
    uint64_t judged; /* those that say whether they were predicted */
    uint64_t mispredicted;
};

struct branch_sites {
    VEC(struct branch_site) list;
    VEC(uint32_t) by_location; /* plus one */
};

static inline void branch_sites_add(struct branch_sites *sites, uint32_t location, bool is_judged, bool is_mispredicted)
{
    vec_extend_to(&sites->by_location, (size_t)location + 1);
    uint32_t *id = &sites->by_location.items[location];
    if (!*id) {
        vec_push(&sites->list, (struct branch_site){.location = location});
        *id = (uint32_t)sites->list.count;
    }
    struct branch_site *site = &sites->list.items[*id - 1];
    site->records++;
    site->judged += is_judged;
    site->mispredicted += is_mispredicted;
}

static inline void branch_sites_clear(struct branch_sites *sites)
{
    vec_clear(&sites->list);
    vec_clear(&sites->by_location);
}
