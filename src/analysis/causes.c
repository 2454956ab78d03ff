#include "analysis/causes.h"

#include "analysis/code_tables.h"
#include "base/text.h"
#include "pmu/presets.h"

/* For each function, each event's self cost. */
static struct cost *costs_by_function(const struct profile *profile)
{
    struct cost *costs = g_new0(struct cost, profile->functions.count * profile->events.count + 1);
    VEC_EACH(cost, &profile->costs) {
        size_t function = location_frames(profile, stack_leaf(profile, cost->stack))->function;
        cost_add(&costs[function * profile->events.count + cost->event], cost->cost);
    }
    return costs;
}

struct warm_function {
    uint32_t id;
    double heat; /* its largest share of any event */
};

typedef VEC(struct warm_function) warm_functions;

static int compare_by_heat(const void *left, const void *right)
{
    const struct warm_function *a = left;
    const struct warm_function *b = right;
    return a->heat != b->heat ? COMPARE(b->heat, a->heat) : COMPARE(a->id, b->id);
}

static warm_functions rank_by_heat(const struct profile *profile, const struct cost *costs, double least)
{
    warm_functions functions = {0};
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        double heat = 0;
        const struct cost *own = costs + id * profile->events.count;
        for (size_t event = 0; event < profile->events.count; event++)
            heat = MAX(heat, share_value(own[event].total, profile->events.items[event].cost.total).real);
        if (heat > 0 && heat >= least)
            vec_push(&functions, (struct warm_function){id, heat});
    }
    vec_sort(&functions, compare_by_heat);
    return functions;
}

static bool has_several_events(const struct run *run)
{
    size_t count = 0;
    VEC_EACH(event, &run->profile.events)
        count += event->cost.samples && !event->is_exact && !event->counts_waiting && !event->is_of_calls;
    return count > 1;
}

static const struct column name_columns[] = {
    {"function", "Function", COLUMN_NAME}, {"inlined", NULL, COLUMN_INLINED}, {"module", NULL, COLUMN_ASIDE}, {0}};

static void set_event_columns(struct view *view, struct table *table)
{
    VEC(struct column) columns = {0};
    VEC_EACH(event, &view->profile->events) {
        vec_push(&columns, (struct column){event->name, NULL, COLUMN_PLAIN});
        vec_push(&columns, (struct column){document_text(view->document, "%s_share", event->name), event->name,
                                           event->cost.samples ? COLUMN_HEAT : COLUMN_PLAIN});
    }
    for (size_t i = 0; i < G_N_ELEMENTS(name_columns); i++)
        vec_push(&columns, name_columns[i]);
    table_take_columns(table, columns.items);
}

static void fill_by_event(struct view *view, struct table *table)
{
    const struct profile *profile = view->profile;
    set_event_columns(view, table);
    g_autofree struct cost *costs = costs_by_function(profile);
    g_autofree struct value *cells = g_new(struct value, table->column_count);
    warm_functions functions = rank_by_heat(profile, costs, view->options->least_share);
    VEC_EACH(function, &functions) {
        if (!view_has_room(view, table))
            continue;
        struct value *cell = cells;
        const struct cost *cost = costs + function->id * profile->events.count;
        VEC_EACH(event, &profile->events) {
            *cell++ = event->counts_time ? NANOSECONDS_VALUE(cost->total) : COUNT_VALUE(cost->total);
            *cell++ = share_value(cost++->total, event->cost.total);
        }
        *cell++ = view_function(view, function->id);
        *cell++ = FLAG_VALUE(profile->functions.items[function->id].is_inlined);
        *cell = view_module_of(view, function->id);
        table_add_cells(table, cells, table->column_count);
    }
    vec_clear(&functions);
}

const struct table_kind by_event_table = {"by_event",    "Who causes what",  name_columns,
                                          fill_by_event, has_several_events, .is_for_whole_run = true};

enum {
    LEAST_SAMPLES = 10,
    LEAST_EXACT_COUNT = 10000, /* any program misses a few thousand times while it starts */
    MOST_JUDGED = 3,
};

static const double LEAST_SHARE = 0.1;

/* Some function always has most of a program's misses, so a finding also needs a rate at which they cost it about a
 * fifth of its time. Within a group the first rule that holds wins. */
static const struct rule {
    enum event_role role;
    unsigned group;
    double least_rate; /* for each thousand cycles */
    enum severity severity;
    const char *id, *verdict, *advice;
} rules[] = {
    {ROLE_LAST_LEVEL_MISS, 0, 2, SEVERITY_WARNING, "bandwidth_wall",
     "misses the last-level cache: it is at the memory bandwidth wall",
     "move fewer bytes: use smaller types, fuse passes, and reuse data while it is cached"},
    {ROLE_L2_MISS, 0, 5, SEVERITY_WARNING, "needs_blocking", "misses L2: its working set is too large for it",
     "block (tile) its loops, so that each block fits in L2"},
    {ROLE_L1_MISS, 0, 10, SEVERITY_INFO, "l1_misses_normal", "misses L1, which is normal for a kernel loop",
     "only misses of L2 and beyond call for a change; record -e cache samples every level"},
    {ROLE_TLB_WALK, 1, 3, SEVERITY_WARNING, "tlb_walks", "keeps missing the TLB",
     "use huge pages (madvise with MADV_HUGEPAGE), or touch fewer pages at a time"},
    {ROLE_BRANCH_MISS, 2, 10, SEVERITY_WARNING, "mispredictions", "loses much of its time to mispredicted branches",
     "annotate shows which; sort the data that they test, or compute both sides and select"},
    {ROLE_MEMORY_STALL, 3, 500, SEVERITY_WARNING, "memory_stalls", "mostly stalls on loads",
     "record -e cache tells which level it misses"},
    {ROLE_BACKEND_STALL, 3, 500, SEVERITY_INFO, "backend_stalls", "mostly stalls in the backend",
     "it waits for data or for slow operations; annotate shows where"},
    {ROLE_FRONTEND_STALL, 4, 300, SEVERITY_INFO, "frontend_stalls", "often has no instructions to run",
     "its code misses the caches or mispredicts; try profile-guided optimisation"},
};

double causes_least_rate(enum event_role role)
{
    for (const struct rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++)
        if (rule->role == role)
            return rule->least_rate;
    return 0;
}

/* Of several events with a role, such as a hybrid CPU's, the one that the function has most of. NO_ID if there is none.
 */
static uint32_t event_with_role(const struct profile *profile, const enum event_role *roles, enum event_role role,
                                const struct cost *costs)
{
    uint32_t best = NO_ID;
    for (uint32_t event = 0; event < profile->events.count; event++)
        if (roles[event] == role && profile->events.items[event].cost.samples &&
            (best == NO_ID || costs[event].total > costs[best].total))
            best = event;
    return best;
}

/* In cycles, or in instructions where only those are known. */
struct work {
    double own, all;
    const char *unit; /* NULL if it is estimated from time */
};

/* Without a sampled measure of work, the function is given the whole run's, which can only understate its rates. */
static struct work work_of(const struct view *view, const enum event_role *roles, const struct cost *costs)
{
    uint32_t id = event_with_role(view->profile, roles, ROLE_WORK, costs);
    if (id == NO_ID) {
        double cycles =
            (double)view->run->duration_ns * MAX(activity_parallelism(&view->run->activity), 1) * CYCLES_PER_NS;
        return (struct work){cycles, .all = cycles};
    }
    const struct profile_event *event = &view->profile->events.items[id];
    double scale = event->counts_time ? CYCLES_PER_NS : 1;
    return (struct work){(double)costs[id].total * scale, (double)event->cost.total * scale,
                         event->counts_time || !costs[id].total ? NULL : event->name};
}

static bool apply_rule(struct view *view, const struct rule *rule, const enum event_role *roles, uint32_t function,
                       const struct cost *costs)
{
    struct profile *profile = view->profile;
    uint32_t id = event_with_role(profile, roles, rule->role, costs);
    if (id == NO_ID)
        return false;
    const struct profile_event *event = &profile->events.items[id];
    struct work work = work_of(view, roles, costs);
    double share = share_value(costs[id].total, event->cost.total).real;
    /* A function that hardly runs is no bottleneck, however it misses. */
    double least = rule->least_rate / 1000 * MAX(work.own, LEAST_SHARE * work.all);
    bool is_enough = event->is_exact ? costs[id].total >= LEAST_EXACT_COUNT : costs[id].samples >= LEAST_SAMPLES;
    if (share < LEAST_SHARE || !is_enough || (double)costs[id].total < least)
        return false;

    struct document *document = view->document;
    g_autofree char *name = text_shorten_name(profile_function_name(profile, function), 48);
    const char *evidence = document_text(document, "it has %s of %s", text_percent(share).text, event->name);
    if (work.unit)
        evidence = document_text(document, "%s, %.1f for each 1,000 %s", evidence,
                                 (double)costs[id].total * 1000 / work.own, work.unit);
    struct view of_event = *view;
    of_event.event_id = id;
    document_add_finding(document, rule->id, rule->severity, document_text(document, "%s %s", name, rule->verdict),
                         evidence, rule->advice)
        ->location = hottest_line_of(&of_event, function);
    return true;
}

void causes_examine(struct view *view)
{
    const struct profile *profile = view->profile;
    g_autofree enum event_role *roles = g_new(enum event_role, profile->events.count);
    bool has_cause = false;
    for (size_t event = 0; event < profile->events.count; event++) {
        roles[event] = event_role(profile->events.items[event].name);
        has_cause |= roles[event] != ROLE_WORK && roles[event] != ROLE_UNKNOWN;
    }
    if (!has_cause)
        return;
    g_autofree struct cost *costs = costs_by_function(profile);
    warm_functions functions = rank_by_heat(profile, costs, LEAST_SHARE);
    unsigned judged = 0;
    VEC_EACH(function, &functions) {
        unsigned settled_groups = 0;
        for (const struct rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++)
            if (!(settled_groups >> rule->group & 1) && profile->functions.items[function->id].has_bounds &&
                apply_rule(view, rule, roles, function->id, costs + function->id * profile->events.count))
                settled_groups |= 1U << rule->group;
        judged += settled_groups != 0;
        if (judged == MOST_JUDGED)
            break;
    }
    vec_clear(&functions);
}
