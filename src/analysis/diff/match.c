/* Turns the entries of all runs into rows, each of which is one thing on both sides. */
#include "analysis/diff/align.h"
#include "base/error.h"

#include <math.h>

struct matcher {
    struct comparison *comparison;
    size_t run_count;
    bool *is_compared;     /* by measure */
    struct id_map renames; /* a module before, to the one after */
    struct id_map row_ids;
};

#define EACH_ENTRY(entry, comparison, side)             \
    VEC_EACH(figures_, &(comparison)->sides[side].runs) \
        VEC_EACH(entry, &figures_->entries)

static bool is_in_every_run(const struct comparison *comparison, enum side side, uint32_t measure)
{
    VEC_EACH(figures, &comparison->sides[side].runs)
        if (!figures_reading(figures, measure).is_there)
            return false;
    return true;
}

static char *describe_contents(const struct comparison *comparison, enum side side)
{
    static const char *const kinds[] = {"samples of", "exact counts of", "counts of"};
    GString *text = g_string_new(NULL);
    const char *first_kind = NULL;
    VEC_EACH(measure, &comparison->measures) {
        const char *kind = kinds[!measure->is_of_profile ? 2 : measure->steadiness == EXACT];
        if (measure->subject != SUBJECT_TOTAL || (first_kind && kind != first_kind) ||
            !is_in_every_run(comparison, side, (uint32_t)(measure - comparison->measures.items)))
            continue;
        g_string_append_printf(text, "%s %s", first_kind ? "," : kind, measure->event);
        first_kind = kind;
    }
    if (!first_kind)
        g_string_append(text, side_run_count(comparison, side) > 1 ? "no event that is in all its runs" : "no costs");
    return g_string_free(text, FALSE);
}

/* Two profiles that share only their wall time are a mistake, not a comparison. */
static bool choose_measures(struct matcher *matcher, GError **error)
{
    const struct comparison *comparison = matcher->comparison;
    bool has_profile[SIDE_COUNT] = {0};
    bool shares_profile = false;
    bool shares_any = false;
    for (uint32_t id = 0; id < comparison->measures.count; id++) {
        const struct measure *measure = &comparison->measures.items[id];
        matcher->is_compared[id] = is_in_every_run(comparison, BEFORE, id) && is_in_every_run(comparison, AFTER, id);
        bool is_profile = measure->subject == SUBJECT_FUNCTION && measure->is_of_profile;
        EACH_SIDE(side)
            VEC_EACH(figures, &comparison->sides[side].runs)
                has_profile[side] |= is_profile && figures_reading(figures, id).is_there;
        shares_profile |= matcher->is_compared[id] && is_profile;
        shares_any |= matcher->is_compared[id] && measure->subject != SUBJECT_METRIC;
    }
    if (shares_any && (shares_profile || !has_profile[BEFORE] || !has_profile[AFTER]))
        return true;
    g_autofree char *before = describe_contents(comparison, BEFORE);
    g_autofree char *after = describe_contents(comparison, AFTER);
    return fail(error,
                "cannot compare these, because they measure different things:\n  %s has %s\n  %s has %s\n"
                "Make both with the same command and events.",
                comparison->sides[BEFORE].label, before, comparison->sides[AFTER].label, after);
}

struct module_vote {
    uint32_t modules[SIDE_COUNT];
    double weight;
};

static int compare_votes(const void *left, const void *right)
{
    return COMPARE(((const struct module_vote *)right)->weight, ((const struct module_vote *)left)->weight);
}

/* A module that only one side has is the other's under a new name if they have functions in common, or one build id. */
static void find_renames(struct matcher *matcher)
{
    struct comparison *comparison = matcher->comparison;
    g_autofree uint8_t *sides_with = g_new0(uint8_t, comparison->names.strings.count);
    EACH_SIDE(side)
        EACH_ENTRY(entry, comparison, side)
            if (entry->module != NO_ID)
                sides_with[entry->module] |= 1 << side;
    struct id_map homes = {0};
    EACH_ENTRY(entry, comparison, BEFORE) {
        if (entry->module == NO_ID || sides_with[entry->module] != 1 << BEFORE)
            continue;
        uint32_t build = id_map_get(&comparison->sides[BEFORE].builds, entry->module, 0);
        id_map_intern(&homes, entry->is_nameless ? build : entry->name, 0, entry->module);
    }
    VEC(struct module_vote) votes = {0};
    struct id_map vote_ids = {0};
    EACH_ENTRY(entry, comparison, AFTER) {
        if (entry->module == NO_ID || sides_with[entry->module] != 1 << AFTER)
            continue;
        uint32_t build = id_map_get(&comparison->sides[AFTER].builds, entry->module, 0);
        uint32_t home = entry->is_nameless ? id_map_get(&homes, build, 0) : NO_ID;
        home = home != NO_ID ? home : id_map_get(&homes, entry->is_nameless ? NO_ID : entry->name, 0);
        if (home == NO_ID)
            continue;
        uint32_t id = id_map_intern(&vote_ids, home, entry->module, votes.count);
        if (id >= votes.count)
            vec_push(&votes, (struct module_vote){{home, entry->module}, 0});
        votes.items[id].weight += entry->value;
    }
    vec_sort(&votes, compare_votes);
    VEC_EACH(vote, &votes) {
        if (!sides_with[vote->modules[BEFORE]] || !sides_with[vote->modules[AFTER]])
            continue;
        id_map_intern(&matcher->renames, vote->modules[BEFORE], 0, vote->modules[AFTER]);
        id_map_intern(&matcher->renames, vote->modules[AFTER], 1, vote->modules[BEFORE]);
        sides_with[vote->modules[BEFORE]] = sides_with[vote->modules[AFTER]] = 0;
    }
    vec_clear(&votes);
    id_map_clear(&vote_ids);
    id_map_clear(&homes);
}

static uint32_t add_row(struct matcher *matcher, struct row row)
{
    struct comparison *comparison = matcher->comparison;
    vec_push(&comparison->rows, row);
    vec_extend_to(&comparison->values, comparison->rows.count * matcher->run_count);
    for (size_t run = 0; row.measure->is_level && run < matcher->run_count; run++)
        comparison->values.items[comparison->values.count - 1 - run] = NAN;
    return (uint32_t)comparison->rows.count - 1;
}

/* An address means the same on both sides only in one build. Elsewhere, a module's nameless code is one row. */
static uint32_t comparable_address(struct matcher *matcher, const struct entry *entry, const uint32_t *modules)
{
    struct comparison *comparison = matcher->comparison;
    uint32_t build = id_map_get(&comparison->sides[BEFORE].builds, modules[BEFORE], 0);
    if (build == NO_ID || build != id_map_get(&comparison->sides[AFTER].builds, modules[AFTER], 0))
        return comparison->measures.items[entry->measure].subject == SUBJECT_INCLUSIVE
                   ? NO_ID
                   : string_pool_id(&comparison->names, UNKNOWN_FUNCTION_NAME);
    const char *offset = g_strrstr(string_pool_text(&comparison->names, entry->name), "+0x");
    if (modules[BEFORE] == modules[AFTER] || !offset)
        return entry->name;
    g_autofree char *name = g_strconcat(string_pool_text(&comparison->names, modules[AFTER]), offset, NULL);
    return string_pool_id(&comparison->names, name);
}

static uint32_t row_of_entry(struct matcher *matcher, enum side side, const struct entry *entry)
{
    struct comparison *comparison = matcher->comparison;
    const struct measure *measure = &comparison->measures.items[entry->measure];
    if (measure->subject == SUBJECT_LINE || measure->subject == SUBJECT_INSTRUCTION)
        return id_map_get(&matcher->row_ids, id_pair(entry->name, side), entry->measure);
    uint32_t modules[] = {entry->module, entry->module};
    uint32_t renamed = id_map_get(&matcher->renames, entry->module, side);
    modules[!side] = renamed == NO_ID ? entry->module : renamed;
    uint32_t name = entry->is_nameless ? comparable_address(matcher, entry, modules) : entry->name;
    if (name == NO_ID)
        return NO_ID;
    if (measure->subject == SUBJECT_THREAD && name == comparison->sides[side].program &&
        comparison->sides[AFTER].program != NO_ID)
        name = comparison->sides[AFTER].program;
    uint32_t id =
        id_map_intern(&matcher->row_ids, id_pair(name, modules[AFTER]), entry->measure, comparison->rows.count);
    return id < comparison->rows.count
               ? id
               : add_row(matcher, (struct row){measure, string_pool_text(&comparison->names, name),
                                               .module = string_pool_text(&comparison->names, modules[AFTER])});
}

static void add_code_rows(struct matcher *matcher, uint32_t measure_id)
{
    struct comparison *comparison = matcher->comparison;
    const struct measure *measure = &comparison->measures.items[measure_id];
    const struct code_list *lists[SIDE_COUNT];
    EACH_SIDE(side)
        lists[side] =
            measure->subject == SUBJECT_LINE ? &comparison->sides[side].lines : &comparison->sides[side].instructions;
    /* If one side's binary is gone, the other's instructions would all seem new. */
    if (!lists[BEFORE]->items.count || !lists[AFTER]->items.count)
        return;
    code_pairs pairs = align_code(lists[BEFORE], lists[AFTER]);
    VEC_EACH(pair, &pairs) {
        struct row row = {measure, .order = (size_t)(pair - pairs.items)};
        EACH_SIDE(side) {
            if (pair->items[side] == NO_ID)
                continue;
            const struct code_item *item = &lists[side]->items.items[pair->items[side]];
            row.earlier_name = measure->subject == SUBJECT_LINE && row.name != item->text ? row.name : NULL;
            row.name = item->text;
            row.module = item->source;
            row.is_present[side] = true;
            id_map_intern(&matcher->row_ids, id_pair(pair->items[side], side), measure_id, comparison->rows.count);
        }
        add_row(matcher, row);
    }
    vec_clear(&pairs);
}

static void add_run(struct matcher *matcher, enum side side, const struct figures *figures, size_t column)
{
    struct comparison *comparison = matcher->comparison;
    VEC_EACH(entry, &figures->entries) {
        uint32_t id = matcher->is_compared[entry->measure] ? row_of_entry(matcher, side, entry) : NO_ID;
        if (id == NO_ID)
            continue;
        struct row *row = &comparison->rows.items[id];
        double *value = &comparison->values.items[id * matcher->run_count + column];
        *value = (isnan(*value) ? 0 : *value) + entry->value / figures_divisor(comparison, figures, row->measure);
        row->is_present[side] = true;
    }
}

/* A level that some run lacks cannot be compared, and a part that is always 0 says nothing. */
static void drop_empty_rows(struct matcher *matcher)
{
    struct comparison *comparison = matcher->comparison;
    size_t kept = 0;
    for (size_t id = 0; id < comparison->rows.count; id++) {
        struct row row = comparison->rows.items[id];
        row.values = comparison->values.items + id * matcher->run_count;
        double sum = 0;
        for (size_t run = 0; run < matcher->run_count; run++)
            sum += fabs(row.values[run]);
        if (sum > 0 || (sum == 0 && row.measure->subject == SUBJECT_TOTAL && row.measure->is_main))
            comparison->rows.items[kept++] = row;
    }
    comparison->rows.count = kept;
}

bool match_rows(struct comparison *comparison, GError **error)
{
    g_autofree bool *is_compared = g_new0(bool, comparison->measures.count);
    struct matcher matcher = {comparison, side_run_count(comparison, BEFORE) + side_run_count(comparison, AFTER),
                              .is_compared = is_compared};
    comparison->rows.count = comparison->values.count = 0;
    if (!choose_measures(&matcher, error))
        return false;
    comparison->is_per_frame = true;
    EACH_SIDE(side)
        VEC_EACH(figures, &comparison->sides[side].runs)
            comparison->is_per_frame &= figures->frames > 0;
    find_renames(&matcher);
    for (uint32_t id = 0; id < comparison->measures.count; id++)
        if (is_compared[id] && comparison->measures.items[id].subject >= SUBJECT_LINE)
            add_code_rows(&matcher, id);
    size_t column = 0;
    EACH_SIDE(side)
        VEC_EACH(figures, &comparison->sides[side].runs)
            add_run(&matcher, side, figures, column++);
    drop_empty_rows(&matcher);
    id_map_clear(&matcher.renames);
    id_map_clear(&matcher.row_ids);
    return true;
}
