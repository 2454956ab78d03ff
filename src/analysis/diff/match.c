/* Turns the entries of all runs into rows, each of which is one thing on both sides. */
#include "analysis/diff/align.h"
#include "base/error.h"

#include <math.h>

struct matcher {
    struct comparison *comparison;
    size_t run_count;
    bool *is_compared;      /* by measure */
    struct id_map renames;  /* by module and side, the other side's */
    struct id_map stripped; /* the modules that are compared only as a whole */
    uint32_t unknown;       /* the name of what cannot be matched */
    struct kinship kinship;
    struct id_map row_ids;
};

static bool is_in_every_run(const struct comparison *comparison, enum side side, uint32_t measure)
{
    VEC_EACH(figures, &comparison->sides[side].runs)
        if (!figures_reading(figures, measure).is_there)
            return false;
    return true;
}

static char *describe_contents(const struct comparison *comparison, enum side side)
{
    const char *const *settings = comparison->sides[side].runs.items->settings;
    GString *text = g_string_new(settings[SETTING_CONTENTS]);
    if (settings[SETTING_EVENTS])
        g_string_append_printf(text, " (%s)", settings[SETTING_EVENTS]);
    else if (g_strcmp0(text->str, "counters") == 0)
        VEC_EACH(measure, &comparison->measures)
            if (measure->subject == SUBJECT_TOTAL &&
                is_in_every_run(comparison, side, (uint32_t)(measure - comparison->measures.items)))
                g_string_append_printf(text, "%s %s", strchr(text->str, ':') ? "," : ":", measure->event);
    VEC_EACH(figures, &comparison->sides[side].runs)
        if (figures->settings[SETTING_CONTENTS] != settings[SETTING_CONTENTS] ||
            figures->settings[SETTING_EVENTS] != settings[SETTING_EVENTS])
            return g_string_free(g_string_append(text, ", but not in every run"), FALSE);
    return g_string_free(text, FALSE);
}

static bool fail_to_compare(const struct comparison *comparison, GError **error)
{
    g_autofree char *before = describe_contents(comparison, BEFORE);
    g_autofree char *after = describe_contents(comparison, AFTER);
    return fail(error,
                "cannot compare these, because they measure nothing in common:\n  %s has %s\n  %s has %s\n"
                "Make both with the same hotlens command and events.",
                comparison->sides[BEFORE].label, before, comparison->sides[AFTER].label, after);
}

/* Two profiles or traces that share only their wall time are a mistake, not a comparison. */
static bool choose_measures(struct matcher *matcher)
{
    const struct comparison *comparison = matcher->comparison;
    bool has_parts[SIDE_COUNT] = {0};
    bool shares_parts = false;
    for (uint32_t id = 0; id < comparison->measures.count; id++) {
        const struct measure *measure = &comparison->measures.items[id];
        matcher->is_compared[id] = is_in_every_run(comparison, BEFORE, id) && is_in_every_run(comparison, AFTER, id);
        bool is_of_parts = measure->subject > SUBJECT_METRIC && (measure->is_main || measure->is_of_profile);
        EACH_SIDE(side)
            VEC_EACH(figures, &comparison->sides[side].runs)
                has_parts[side] |= is_of_parts && figures_reading(figures, id).is_there;
        shares_parts |= matcher->is_compared[id] && is_of_parts;
    }
    return shares_parts || !has_parts[BEFORE] || !has_parts[AFTER];
}

struct module_vote {
    uint32_t modules[SIDE_COUNT];
    double weight;
};

typedef VEC(struct module_vote) vote_list;

static int compare_votes(const void *left, const void *right)
{
    return COMPARE(((const struct module_vote *)right)->weight, ((const struct module_vote *)left)->weight);
}

/* Of the modules that only one side has, by the functions that they have in common. */
static vote_list vote_on_renames(const struct comparison *comparison, const uint8_t *sides_with)
{
    struct id_map homes = {0};
    EACH_ENTRY(entry, comparison, BEFORE)
        if (entry->module != NO_ID && sides_with[entry->module] == 1 << BEFORE)
            id_map_intern(&homes, entry->is_nameless ? NO_ID : entry->name, 0, entry->module);
    vote_list votes = {0};
    struct id_map vote_ids = {0};
    EACH_ENTRY(entry, comparison, AFTER) {
        bool is_alone = entry->module != NO_ID && sides_with[entry->module] == 1 << AFTER;
        uint32_t home = is_alone ? id_map_get(&homes, entry->is_nameless ? NO_ID : entry->name, 0) : NO_ID;
        if (home == NO_ID)
            continue;
        uint32_t id = id_map_intern(&vote_ids, home, entry->module, votes.count);
        if (id >= votes.count)
            vec_push(&votes, (struct module_vote){{home, entry->module}, 0});
        votes.items[id].weight += entry->value;
    }
    id_map_clear(&vote_ids);
    id_map_clear(&homes);
    return votes;
}

static void find_renames(struct matcher *matcher)
{
    struct comparison *comparison = matcher->comparison;
    g_autofree uint8_t *sides_with = g_new0(uint8_t, comparison->names.strings.count);
    EACH_SIDE(side)
        EACH_ENTRY(entry, comparison, side)
            if (entry->module != NO_ID)
                sides_with[entry->module] |= 1 << side;
    vote_list votes = vote_on_renames(comparison, sides_with);
    uint32_t programs[] = {comparison->sides[BEFORE].program, comparison->sides[AFTER].program};
    if (programs[BEFORE] != NO_ID && programs[AFTER] != NO_ID)
        vec_push(&votes, (struct module_vote){{programs[BEFORE], programs[AFTER]}, INFINITY});
    vec_sort(&votes, compare_votes);
    VEC_EACH(vote, &votes) {
        if (sides_with[vote->modules[BEFORE]] != 1 << BEFORE || sides_with[vote->modules[AFTER]] != 1 << AFTER)
            continue;
        EACH_SIDE(side) {
            id_map_intern(&matcher->renames, vote->modules[side], side, vote->modules[!side]);
            sides_with[vote->modules[side]] = 0;
        }
    }
    vec_clear(&votes);
}

static uint32_t module_on(const struct matcher *matcher, enum side wanted, const struct entry *entry, enum side side)
{
    uint32_t renamed = side == wanted ? NO_ID : id_map_get(&matcher->renames, entry->module, side);
    return renamed == NO_ID ? entry->module : renamed;
}

/* An address means the same on both sides only in one build. */
static bool is_unmatchable(const struct matcher *matcher, const struct entry *entry, enum side side)
{
    if (!entry->is_nameless)
        return entry->name == matcher->unknown;
    uint32_t builds[SIDE_COUNT];
    EACH_SIDE(own)
        builds[own] = id_map_get(&matcher->comparison->sides[own].builds, module_on(matcher, own, entry, side), 0);
    return builds[BEFORE] == NO_ID || builds[BEFORE] != builds[AFTER];
}

/* If only one side has a module's symbols, its functions have not vanished. */
static void find_stripped_modules(struct matcher *matcher)
{
    const struct comparison *comparison = matcher->comparison;
    size_t count = comparison->names.strings.count;
    g_autofree struct module_cost {
        double all[SIDE_COUNT], unmatchable[SIDE_COUNT];
    } *costs = g_new0(struct module_cost, count);
    EACH_SIDE(side) {
        EACH_ENTRY(entry, comparison, side) {
            const struct measure *measure = &comparison->measures.items[entry->measure];
            if (measure->subject != SUBJECT_FUNCTION || !measure->is_main || entry->module == NO_ID)
                continue;
            struct module_cost *cost = &costs[module_on(matcher, AFTER, entry, side)];
            cost->all[side] += entry->value;
            cost->unmatchable[side] += is_unmatchable(matcher, entry, side) ? entry->value : 0;
        }
    }
    for (size_t module = 0; module < count; module++)
        EACH_SIDE(side)
            if (costs[module].unmatchable[side] > 0.5 * costs[module].all[side] &&
                costs[module].unmatchable[!side] < 0.05 * costs[module].all[!side])
                id_map_intern(&matcher->stripped, module, 0, 0);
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

/* What cannot be matched is one row for its module; such costs with their calls do not add up, and are left out. */
static uint32_t common_name(struct matcher *matcher, const struct entry *entry, enum side side)
{
    struct comparison *comparison = matcher->comparison;
    const struct measure *measure = &comparison->measures.items[entry->measure];
    uint32_t program = comparison->sides[AFTER].program;
    if (measure->subject == SUBJECT_THREAD && entry->name == comparison->sides[side].program && program != NO_ID)
        return program;
    if (!measure_is_of_functions(measure))
        return entry->name;
    uint32_t module = module_on(matcher, AFTER, entry, side);
    if (is_unmatchable(matcher, entry, side) || id_map_get(&matcher->stripped, module, 0) != NO_ID)
        return measure->subject == SUBJECT_INCLUSIVE ? NO_ID : matcher->unknown;
    const char *offset =
        entry->is_nameless ? g_strrstr(string_pool_text(&comparison->names, entry->name), "+0x") : NULL;
    if (module == entry->module || !offset)
        return entry->name;
    g_autofree char *name = g_strconcat(string_pool_text(&comparison->names, module), offset, NULL);
    return string_pool_id(&comparison->names, name);
}

/* If only one side knows what was inlined, such functions have not vanished: they count as their hosts. */
static struct entry as_both_name_it(const struct matcher *matcher, enum side side, struct entry entry)
{
    const struct id_map *described = &matcher->comparison->sides[!side].described;
    if (entry.host && id_map_get(described, module_on(matcher, !side, &entry, side), 0) == NO_ID) {
        bool is_inclusive = matcher->comparison->measures.items[entry.measure].subject == SUBJECT_INCLUSIVE;
        entry.name = is_inclusive ? NO_ID : entry.host - 1;
        entry.file = 0;
    }
    if (entry.file && id_map_get(&matcher->kinship.namesakes, entry.name, entry.file) == NO_ID)
        entry.file = 0;
    uint32_t short_name = id_map_get(&matcher->kinship.short_names, entry.name, 0);
    entry.name = short_name == NO_ID ? entry.name : short_name;
    return entry;
}

static uint32_t row_of_entry(struct matcher *matcher, enum side side, const struct entry *entry)
{
    struct comparison *comparison = matcher->comparison;
    const struct measure *measure = &comparison->measures.items[entry->measure];
    if (measure->subject >= SUBJECT_LINE)
        return id_map_get(&matcher->row_ids, id_pair(entry->name, side), entry->measure);
    struct entry named = measure_is_of_functions(measure) ? as_both_name_it(matcher, side, *entry) : *entry;
    uint32_t name = named.name == NO_ID ? NO_ID : common_name(matcher, &named, side);
    uint32_t module = module_on(matcher, AFTER, entry, side);
    if (name == NO_ID)
        return NO_ID;
    uint32_t file = named.file && name == named.name ? named.file - 1 : NO_ID;
    uint32_t place = module;
    if (file != NO_ID) {
        g_autofree char *text = g_strjoin("/", string_pool_text(&comparison->names, file),
                                          string_pool_text(&comparison->names, module), NULL);
        place = string_pool_id(&comparison->names, text);
    }
    uint32_t id = id_map_intern(&matcher->row_ids, id_pair(name, place), entry->measure, comparison->rows.count);
    if (id < comparison->rows.count)
        return id;
    return add_row(matcher, (struct row){measure, string_pool_text(&comparison->names, name),
                                         .module = string_pool_text(&comparison->names, module),
                                         .file = string_pool_text(&comparison->names, file)});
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
    code_pairs pairs = align_code(lists[BEFORE], lists[AFTER], measure->subject == SUBJECT_LINE);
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
                              .is_compared = is_compared,
                              .unknown = string_pool_id(&comparison->names, UNKNOWN_FUNCTION_NAME)};
    comparison->rows.count = comparison->values.count = 0;
    if (!choose_measures(&matcher))
        return fail_to_compare(comparison, error);
    comparison->is_per_frame = true;
    EACH_SIDE(side)
        VEC_EACH(figures, &comparison->sides[side].runs)
            comparison->is_per_frame &= figures->frames > 0;
    /* The time of a frame stands for the wall time, and leaves out the start. */
    for (uint32_t id = 0; id < comparison->measures.count && comparison->is_per_frame; id++)
        is_compared[id] &= strcmp(comparison->measures.items[id].event, COUNTER_WALL_TIME) != 0;
    find_renames(&matcher);
    find_stripped_modules(&matcher);
    matcher.kinship = kinship_of(comparison);
    for (uint32_t id = 0; id < comparison->measures.count; id++)
        if (is_compared[id] && comparison->measures.items[id].subject >= SUBJECT_LINE)
            add_code_rows(&matcher, id);
    size_t column = 0;
    EACH_SIDE(side)
        VEC_EACH(figures, &comparison->sides[side].runs)
            add_run(&matcher, side, figures, column++);
    drop_empty_rows(&matcher);
    id_map_clear(&matcher.renames);
    id_map_clear(&matcher.stripped);
    id_map_clear(&matcher.row_ids);
    kinship_clear(&matcher.kinship);
    return comparison->rows.count || fail_to_compare(comparison, error);
}
