#include "analysis/branch_table.h"

#include "analysis/memory_tables.h"
#include "base/text.h"

enum {
    LEAST_MISPREDICTIONS = 30
};

static const double LEAST_SHARE = 0.1; /* of the mispredictions */
static const double LEAST_RATE = 0.1;
static const double LEAST_OF_ALL_BRANCHES = 0.005; /* at 15 cycles each, less is lost in the noise */

static bool run_has_branches(const struct run *run)
{
    return run->branches.list.count > 0;
}

static int compare_sites(const void *left, const void *right)
{
    const struct branch_site *a = left;
    const struct branch_site *b = right;
    int order = COMPARE(b->mispredicted, a->mispredicted);
    order = order ? order : COMPARE(b->records, a->records);
    return order ? order : COMPARE(a->location, b->location);
}

static void add_site(struct branch_site *sum, const struct branch_site *site)
{
    sum->records += site->records;
    sum->judged += site->judged;
    sum->mispredicted += site->mispredicted;
}

/* Several recordings of one binary have a location each for a branch. */
struct merged_sites {
    const struct profile *profile;
    VEC(struct branch_site) list;
    struct id_map ids;
    struct branch_site total;
};

static struct merged_sites merge_sites(const struct view *view)
{
    const struct profile *profile = view->profile;
    struct merged_sites sites = {.profile = profile};
    VEC_EACH(site, &view->run->branches.list) {
        const struct location *location = &profile->locations.items[site->location];
        uint32_t id = id_map_intern(&sites.ids, location->address, profile->modules.items[location->module].first_alike,
                                    sites.list.count);
        if (id == sites.list.count)
            vec_push(&sites.list, (struct branch_site){.location = site->location});
        add_site(&sites.list.items[id], site);
        add_site(&sites.total, site);
    }
    return sites;
}

static void merged_sites_clear(struct merged_sites *sites)
{
    vec_clear(&sites->list);
    id_map_clear(&sites->ids);
}

static void fill_branches(struct view *view, struct table *table)
{
    const struct profile *profile = view->profile;
    struct merged_sites sites = merge_sites(view);
    vec_sort(&sites.list, compare_sites);
    VEC_EACH(site, &sites.list) {
        if (!view_has_room(view, table))
            continue;
        const struct location *location = &profile->locations.items[site->location];
        const struct frame *frame = location_frames(profile, location);
        table_add_row(table, share_value(site->mispredicted, sites.total.mispredicted),
                      site->judged ? COUNT_VALUE(site->mispredicted) : NULL_VALUE, COUNT_VALUE(site->records),
                      share_value(site->mispredicted, site->judged), text_value(instruction_name(view, site->location)),
                      ADDRESS_VALUE(location_shown_address(profile, location)),
                      view_function(view, location_outer_function(profile, location)),
                      text_value(profile_module(profile, location->module)->name),
                      text_value(string_pool_text(&profile->strings, frame->file)),
                      frame->line ? INTEGER_VALUE(frame->line) : NULL_VALUE);
    }
    merged_sites_clear(&sites);
}

const struct table_kind branches_table = {"branches",
                                          "Mispredicted branches",
                                          (const struct column[]){{"share", "Share", COLUMN_PLAIN},
                                                                  {"mispredicted", "Missed", COLUMN_PLAIN},
                                                                  {"taken", "Taken", COLUMN_PLAIN},
                                                                  {"rate", "Rate", COLUMN_PLAIN},
                                                                  {"instruction", "Branch", COLUMN_NAME},
                                                                  {"address", NULL, COLUMN_PLAIN},
                                                                  {"function", NULL, COLUMN_NAME},
                                                                  {"module", NULL, COLUMN_PATH},
                                                                  {"file", "File", COLUMN_PATH},
                                                                  {"line", "Line", COLUMN_PLAIN},
                                                                  {0}},
                                          fill_branches,
                                          run_has_branches,
                                          .is_for_whole_run = true};

void branches_examine(struct view *view)
{
    struct merged_sites sites = merge_sites(view);
    struct branch_site worst = {0};
    VEC_EACH(site, &sites.list)
        worst = site->mispredicted > worst.mispredicted ? *site : worst;
    double mispredicted = (double)worst.mispredicted;
    struct document *document = view->document;
    if (worst.mispredicted >= LEAST_MISPREDICTIONS && mispredicted >= LEAST_RATE * (double)worst.judged &&
        mispredicted >= LEAST_SHARE * (double)sites.total.mispredicted &&
        mispredicted >= LEAST_OF_ALL_BRANCHES * (double)sites.total.judged)
        document_add_finding(
            document, "unpredictable_branch", SEVERITY_WARNING,
            document_text(document, "The branch at %s is mispredicted %s of the times that it is taken",
                          instruction_name(view, worst.location),
                          text_percent(mispredicted / (double)worst.judged).text),
            document_text(document, "%s of the %s recorded mispredictions", text_with_commas(worst.mispredicted).text,
                          text_with_commas(sites.total.mispredicted).text),
            "sort or group the data that it tests, or compute both sides and select")
            ->location = instruction_source(view, worst.location);
    merged_sites_clear(&sites);
}

static void *open_extra(struct view *view)
{
    struct merged_sites sites = merge_sites(view);
    return sites.list.count ? g_memdup2(&sites, sizeof sites) : NULL;
}

static void close_extra(void *sites)
{
    merged_sites_clear(sites);
    g_free(sites);
}

static void fill_extra(void *state, const struct listing_place *place, struct value *cells)
{
    const struct merged_sites *sites = state;
    uint32_t id = place->routine
                      ? id_map_get(&sites->ids, place->module_address,
                                   sites->profile->modules.items[place->routine->module->profile_id].first_alike)
                      : NO_ID;
    if (id == NO_ID)
        return;
    cells[0] = COUNT_VALUE(sites->list.items[id].records);
    cells[1] = share_value(sites->list.items[id].mispredicted, sites->list.items[id].judged);
}

const struct listing_extra branch_extra = {
    open_extra, close_extra,
    (const struct column[]){{"taken", "taken", COLUMN_PLAIN}, {"mispredicted_rate", "missed", COLUMN_PLAIN}, {0}},
    .fill = fill_extra};
