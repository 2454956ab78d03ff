#include "pmu/sunway_plan.h"

#include "base/error.h"
#include "pmu/catalog.h"

enum {
    ALL_COUNTERS = (1 << HL_SW_COUNTERS) - 1
};

/* The events that only a set of counters can take need at least their number, divided by the set's size, of runs.
 * By Hall's marriage theorem the largest of these bounds can also be reached. */
static unsigned fewest_runs(const struct sunway_want *wants, size_t count)
{
    unsigned runs = 0;
    for (unsigned set = 1; set <= ALL_COUNTERS; set++) {
        unsigned confined = 0;
        for (size_t i = 0; i < count; i++)
            confined += !(wants[i].counters & ~set);
        unsigned size = (unsigned)__builtin_popcount(set);
        runs = MAX(runs, (confined + size - 1) / size);
    }
    return runs;
}

/* As `runs` can be reached, one of each event's counters keeps it within reach. */
static void choose_counters(struct sunway_want *wants, size_t count, unsigned runs)
{
    for (struct sunway_want *want = wants; want < wants + count; want++) {
        unsigned allowed = want->counters;
        for (want->counter = 0; want->counter < HL_SW_COUNTERS; want->counter++) {
            want->counters = 1U << want->counter;
            if ((allowed & want->counters) && fewest_runs(wants, count) == runs)
                break;
        }
    }
}

static unsigned first_run_with_room(const unsigned *busy, unsigned runs, unsigned counters)
{
    unsigned run = 0;
    while (run < runs && (busy[run] & counters))
        run++;
    return run;
}

static void place_group(struct sunway_want *wants, size_t count, unsigned group, unsigned *busy, unsigned runs)
{
    unsigned counters = 0;
    for (size_t i = 0; i < count; i++)
        counters |= wants[i].group == group ? wants[i].counters : 0;
    unsigned shared = first_run_with_room(busy, runs, counters);
    for (struct sunway_want *want = wants; want < wants + count; want++) {
        if (want->group != group || want->run < runs)
            continue;
        bool can_share = group && shared < runs && !(busy[shared] & want->counters);
        want->run = can_share ? shared : first_run_with_room(busy, runs, want->counters);
        busy[want->run] |= want->counters;
    }
}

unsigned sunway_schedule(struct sunway_want *wants, size_t count)
{
    unsigned runs = fewest_runs(wants, count);
    choose_counters(wants, count, runs);
    g_autofree unsigned *busy = g_new0(unsigned, runs + 1);
    for (size_t i = 0; i < count; i++)
        wants[i].run = runs;
    for (size_t i = 0; i < count; i++)
        if (wants[i].group)
            place_group(wants, count, wants[i].group, busy, runs);
    place_group(wants, count, 0, busy, runs);
    return runs;
}

struct wishes {
    VEC(struct sunway_want) wants;
    unsigned groups;
};

/* An event that is wanted twice is counted once, if one counter suits both. */
static struct sunway_want *want_event(struct wishes *wishes, const char *event, unsigned counters)
{
    VEC_EACH(want, &wishes->wants) {
        if (strcmp(want->event, event) == 0 && (want->counters & counters)) {
            want->counters &= counters;
            return want;
        }
    }
    vec_push(&wishes->wants, (struct sunway_want){event, .counters = counters});
    return &wishes->wants.items[wishes->wants.count - 1];
}

static const struct sunway_selector *selector_of_event(unsigned counter, const char *event)
{
    for (const struct sunway_selector *selector = sunway_selectors(); selector->name; selector++)
        if (selector->counter == counter && strcmp(selector->event, event) == 0)
            return selector;
    return NULL;
}

struct formula_wishes {
    struct wishes *wishes;
    VEC(size_t) own; /* the events that the formula itself names */
};

static void want_formula(struct wishes *wishes, const char *formula);

static void want_name(const char *name, void *context)
{
    struct formula_wishes *formula = context;
    const struct model_metric *part = cpu_model_metric(sunway_model(), name);
    if (part)
        want_formula(formula->wishes, part->formula);
    const char *event = NULL;
    unsigned counters = 0;
    for (unsigned counter = 0; counter < HL_SW_COUNTERS && !sunway_names_cycles(name); counter++) {
        const struct sunway_selector *selector = selector_of_event(counter, name);
        event = selector ? selector->event : event;
        counters |= selector ? 1U << counter : 0;
    }
    if (event) {
        const struct sunway_want *want = want_event(formula->wishes, event, counters);
        vec_push(&formula->own, (size_t)(want - formula->wishes->wants.items));
    }
}

static void want_formula(struct wishes *wishes, const char *formula)
{
    struct formula_wishes found = {.wishes = wishes};
    sunway_each_name(formula, want_name, &found);
    wishes->groups++;
    for (size_t i = 0; found.own.count > 1 && i < found.own.count; i++)
        wishes->wants.items[found.own.items[i]].group = wishes->groups;
    vec_clear(&found.own);
}

static bool want_metrics(struct wishes *wishes, const char *name)
{
    bool is_known = false;
    VEC_EACH(metric, &sunway_model()->metrics) {
        if (metric->kind &&
            (names_match(metric->id, name) || words_have(metric->sets, name) || names_match("all", name))) {
            want_formula(wishes, metric->formula);
            is_known = true;
        }
    }
    return is_known;
}

static bool fail_unknown(const char *name, GError **error)
{
    g_autoptr(GString) words = g_string_new("all");
    VEC_EACH(metric, &sunway_model()->metrics)
        if (metric->kind)
            g_string_append_printf(words, " %s %s", metric->id, metric->sets);
    for (const struct sunway_selector *selector = sunway_selectors(); selector->name; selector++)
        g_string_append_printf(words, " %s %s", selector->name, selector->title);
    g_autofree char *nearest = catalog_nearest_word(words->str, name);
    return fail_as(error, ERROR_USAGE, "the SW26010 has no metric or event '%s'; %s%s%s", name,
                   nearest ? "did you mean " : "hotlens events --cpu " SUNWAY_MODEL " lists them",
                   nearest ? nearest : "", nearest ? "?" : "");
}

static bool want_selector(struct wishes *wishes, const char *name, GError **error)
{
    const struct sunway_selector *found = NULL;
    unsigned counters = 0;
    for (unsigned counter = 0; counter < HL_SW_COUNTERS; counter++) {
        const struct sunway_selector *selector = sunway_selector_named(counter, name);
        if (!selector)
            continue;
        if (found && strcmp(found->event, selector->event) != 0)
            return fail_as(error, ERROR_USAGE, "'%s' differs from counter to counter: write %s (%s) or %s (%s)", name,
                           found->name, found->meaning, selector->name, selector->meaning);
        found = selector;
        counters |= 1U << counter;
    }
    if (!found)
        return fail_unknown(name, error);
    want_event(wishes, found->event, counters);
    return true;
}

bool sunway_make_plan(char *const *names, sunway_plan *plan, GError **error)
{
    struct wishes wishes = {0};
    bool is_known = true;
    for (char *const *name = names; *name && is_known; name++)
        is_known = sunway_names_cycles(*name) || want_metrics(&wishes, *name) || want_selector(&wishes, *name, error);
    if (is_known) {
        unsigned runs = sunway_schedule(wishes.wants.items, wishes.wants.count);
        vec_extend_to(plan, MAX(runs, 1)); /* cycles alone still take a run */
        VEC_EACH(want, &wishes.wants)
            plan->items[want->run].selectors[want->counter] = selector_of_event(want->counter, want->event);
    }
    vec_clear(&wishes.wants);
    return is_known;
}
