#include "analysis/memory_listing.h"

#include "analysis/access_totals.h"

struct memory_listing {
    struct view *view;
    struct access_groups instructions, lines;
};

static bool group_by_line(const struct profile *profile, const struct access_cell *cell, struct group_key *key)
{
    const struct frame *frame = location_frames(profile, &profile->locations.items[cell->owner]);
    *key = (struct group_key){frame->line, frame->file};
    return operation_touches_memory(cell->kind.operation) && frame->line;
}

static void *open_listing(struct view *view)
{
    const struct access_cells *cells = &view->run->memory.by_location;
    if (!cells->list.count)
        return NULL;
    struct memory_listing listing = {view, access_groups_make(cells, view->profile, group_by_instruction),
                                     access_groups_make(cells, view->profile, group_by_line)};
    return g_memdup2(&listing, sizeof listing);
}

static void close_listing(void *state)
{
    struct memory_listing *listing = state;
    access_groups_clear(&listing->instructions);
    access_groups_clear(&listing->lines);
    g_free(listing);
}

static void fill(void *state, const struct listing_place *place, struct value *cells)
{
    struct memory_listing *listing = state;
    const struct profile *profile = listing->view->profile;
    struct access_groups *groups = place->routine ? &listing->instructions : &listing->lines;
    struct group_key key = {place->line, place->file};
    if (place->routine)
        key = (struct group_key){place->module_address,
                                 profile->modules.items[place->routine->module->profile_id].first_alike};
    const struct access_group *group = access_groups_find(groups, key);
    if (!group)
        return;
    g_auto(access_totals) totals = access_group_totals(groups, group);
    cells[0] = mean_latency(totals.latency, totals.by_trait[ACCESS_TIMED]);
    enum level level = costliest_level(&totals);
    if (level == LEVEL_UNKNOWN)
        return;
    cells[1] = text_value(level_names[level]);
    cells[2] = share_value(totals.by_level[level], totals.samples);
}

const struct listing_extra memory_listing_extra = {open_listing, close_listing,
                                                   (const struct column[]){{"mean_latency", "Cycles", COLUMN_PLAIN},
                                                                           {"level", "Level", COLUMN_PLAIN},
                                                                           {"level_share", "There", COLUMN_PLAIN},
                                                                           {0}},
                                                   .fill = fill};
