#include "analysis/cross_check.h"

#include "analysis/access_totals.h"
#include "analysis/causes.h"
#include "analysis/diagnosis.h"
#include "analysis/mix_findings.h"

#include <math.h>

enum {
    LEAST_SAMPLES = 10,
    LEAST_MIX_SAMPLES = 50,
    MOST_L2_LATENCY = 40, /* cycles */
};

static const double MIX_SHARE = 0.6;
static const double ONE_PLACE_SHARE = 0.5;
static const double MANY_ACCESSES_SHARE = 0.05;

struct check;

/* What a run shows of the check's subject, in words; NULL if it was not measured there, or is not so. */
typedef const char *witness(struct document *document, struct view *view, const struct check *check);

struct check {
    const char *id, *seen, *expected, *suspect;
    const char *nodes[2]; /* patterns for the parts of what is expected */
    const char *ceilings; /* likewise, for nodes that hold those parts */
    double least;
    witness *witness;
    enum instruction_class class;
    enum event_role role;
    enum access_trait trait;
    bool is_in_one_place;
};

static const char *function_text(struct document *document, struct profile *profile, uint32_t function)
{
    g_autofree char *name = text_shorten_name(profile_function_name(profile, function), 40);
    return document_text(document, "%s", name);
}

/* A hybrid CPU has an event for each kind of core: this is the one that saw most. */
static uint32_t sampled_event(const struct profile *profile, enum event_role role)
{
    uint32_t best = NO_ID;
    for (uint32_t id = 0; id < profile->events.count; id++) {
        const struct profile_event *event = &profile->events.items[id];
        if (!event->is_exact && event->cost.samples >= LEAST_SAMPLES && event_role(event->name) == role &&
            (best == NO_ID || event->cost.total > profile->events.items[best].cost.total))
            best = id;
    }
    return best;
}

static uint32_t largest_of(const uint64_t *totals, size_t count)
{
    uint32_t largest = 0;
    for (uint32_t i = 0; i < count; i++)
        largest = totals[i] > totals[largest] ? i : largest;
    return largest;
}

static const char *see_mix(struct document *document, struct view *view, const struct check *check)
{
    uint32_t event = sampled_event(view->profile, ROLE_WORK);
    if (event == NO_ID)
        return NULL;
    view_select_event(view, event);
    g_autoptr(GPtrArray) routines = routines_gather(view, NULL);
    struct routine *hottest = routines->pdata[0];
    if (hottest->totals[event].samples < LEAST_MIX_SAMPLES || !routine_decode(view, hottest))
        return NULL;
    double share = mix_share_of_class(view, hottest, check->class);
    if (share <= MIX_SHARE)
        return NULL;
    return document_text(document, "%s of the samples of %s, which has %s of %s", text_percent(share).text,
                         function_text(document, view->profile, hottest->function),
                         text_percent(view_share(view, hottest->totals[event]).real).text, view->event->name);
}

static double cycles_of(const struct view *view)
{
    uint32_t id = sampled_event(view->profile, ROLE_WORK);
    const struct profile_event *event = id == NO_ID ? NULL : &view->profile->events.items[id];
    if (event && !event->counts_time)
        return (double)event->cost.total;
    double counted = metrics_value(view->diagnosis->metrics, "cycles");
    return counted > 0 || !event ? counted : (double)event->cost.total * CYCLES_PER_NS;
}

/* Some function always has most of the misses, so where the cycles are known their rate has to matter too. */
static const char *see_sampled_event(struct document *document, struct view *view, const struct check *check)
{
    struct profile *profile = view->profile;
    uint32_t id = sampled_event(profile, check->role);
    if (id == NO_ID)
        return NULL;
    const struct profile_event *event = &profile->events.items[id];
    g_autofree uint64_t *totals = g_new0(uint64_t, profile->functions.count + 1);
    VEC_EACH(cost, &profile->costs)
        if (cost->event == id)
            totals[location_outer_function(profile, stack_leaf(profile, cost->stack))] += cost->cost.total;
    uint32_t function = largest_of(totals, profile->functions.count);
    double share = share_value(totals[function], event->cost.total).real;
    if ((check->is_in_one_place && share < ONE_PLACE_SHARE) ||
        (double)event->cost.total * 1000 / cycles_of(view) < causes_least_rate(check->role) / 2)
        return NULL;
    return document_text(document, "%s has %s of %s %s", function_text(document, profile, function),
                         text_percent(share).text, text_with_commas(event->cost.total).text, event->name);
}

static const char *see_accesses(struct document *document, struct view *view, const struct check *check)
{
    struct profile *profile = view->profile;
    g_autofree uint64_t *counts = g_new0(uint64_t, profile->functions.count + 1);
    bool is_of_branches = check->trait == ACCESS_MISPREDICTED;
    uint64_t all = 0;
    uint64_t marked = 0;
    VEC_EACH(cell, &view->run->memory.by_location.list) {
        if (is_of_branches ? cell->kind.operation != OPERATION_BRANCH : !operation_touches_memory(cell->kind.operation))
            continue;
        uint64_t samples = cell->kind.traits >> check->trait & 1 ? cell->samples : 0;
        counts[location_outer_function(profile, &profile->locations.items[cell->owner])] += samples;
        marked += samples;
        all += cell->samples;
    }
    if (is_of_branches)
        VEC_EACH(site, &view->run->branches.list) {
            counts[location_outer_function(profile, &profile->locations.items[site->location])] += site->mispredicted;
            marked += site->mispredicted;
            all += site->judged;
        }
    uint32_t function = largest_of(counts, profile->functions.count);
    double share = share_value(counts[function], marked).real;
    if (marked < LEAST_SAMPLES || share_value(marked, all).real < MANY_ACCESSES_SHARE ||
        (check->is_in_one_place && share < ONE_PLACE_SHARE))
        return NULL;
    return document_text(document, "%s of the sampled %s, %s of them in %s",
                         text_percent(share_value(marked, all).real).text, is_of_branches ? "branches" : "accesses",
                         text_percent(share).text, function_text(document, profile, function));
}

static const char *see_counts(struct document *document, struct view *view, const struct check *check)
{
    struct metrics *metrics = view->diagnosis->metrics;
    const struct counters *counters = metrics->counters;
    for (size_t i = 0; i < counters->series.count && !check->is_in_one_place; i++) {
        const char *event = counters->series.items[i].event;
        double rate = metrics->totals[i] * 1000 / metrics_value(metrics, "cycles");
        if (event_role(event) == check->role && isfinite(rate) && rate >= causes_least_rate(check->role))
            return document_text(document, "%.1f %s for each 1,000 cycles", rate, event);
    }
    return NULL;
}

static const char *see_event(struct document *document, struct view *view, const struct check *check)
{
    const char *text = see_sampled_event(document, view, check);
    text = text ? text : see_accesses(document, view, check);
    return text ? text : see_counts(document, view, check);
}

static const char *see_latency(struct document *document, struct view *view, G_GNUC_UNUSED const struct check *check)
{
    uint64_t loads = 0;
    uint64_t misses = 0;
    uint64_t latency = 0;
    VEC_EACH(cell, &view->run->memory.by_location.list) {
        if (cell->kind.operation != OPERATION_LOAD || !(cell->kind.traits & TRAIT(TIMED)))
            continue;
        loads += cell->samples;
        misses += cell->kind.traits & TRAIT(L1_MISS) ? cell->samples : 0;
        latency += cell->kind.traits & TRAIT(L1_MISS) ? cell->latency : 0;
    }
    double share = share_value(misses, loads).real;
    if (misses < LEAST_SAMPLES || share < MANY_ACCESSES_SHARE || latency > misses * MOST_L2_LATENCY)
        return NULL;
    return document_text(document, "%s of the sampled loads miss L1, and take %.0f cycles on average",
                         text_percent(share).text, (double)latency / (double)misses);
}

#define MEMORY_CEILINGS "memory_bound|backend_bound"

static const struct check checks[] = {
    {"loads",
     "Over 60% of samples on loads",
     "memory bound",
     "the wrong function",
     {"memory_bound"},
     "backend_bound",
     0.2,
     see_mix,
     .class = CLASS_LOAD},
    {"fma",
     "Over 60% of samples on FMA",
     "core bound or retiring",
     "frequency scaling",
     {"core_bound", "retiring"},
     "backend_bound",
     0.5,
     see_mix,
     .class = CLASS_FMA},
    {"l1_refills",
     "L1D refills in one function",
     "L1 or L2 bound",
     "L1 port contention",
     {"l1_bound", "l2_bound"},
     MEMORY_CEILINGS,
     0.1,
     see_event,
     .role = ROLE_L1_MISS,
     ACCESS_L1_MISS,
     true},
    {"last_level_misses",
     "Many last-level misses",
     "L3 or DRAM bound",
     "bandwidth shared with others",
     {"l3_(or_dram_)?bound", "(l3_or_dram|dram|ddr|mem|ext_memory)_bound"},
     MEMORY_CEILINGS,
     0.1,
     see_event,
     .role = ROLE_LAST_LEVEL_MISS,
     ACCESS_LLC_MISS},
    {"mispredictions",
     "Mispredictions in one place",
     "bad speculation",
     "an untrained predictor",
     {"bad_speculation"},
     "",
     0.1,
     see_event,
     .role = ROLE_BRANCH_MISS,
     ACCESS_MISPREDICTED,
     true},
    {"tlb_walks",
     "Many TLB walks",
     "DTLB bound",
     "page size",
     {".*dtlb.*"},
     MEMORY_CEILINGS,
     0.05,
     see_event,
     .role = ROLE_TLB_WALK,
     ACCESS_TLB_MISS},
    {"l2_latency",
     "L1 misses at L2 latency",
     "L2 bound",
     "where the data really comes from",
     {"l2_bound"},
     MEMORY_CEILINGS,
     0.05,
     .witness = see_latency},
};

static bool is_named(const char *id, const char *pattern)
{
    g_autofree char *whole = pattern ? g_strdup_printf("^(%s)$", pattern) : NULL;
    return whole && id && g_regex_match_simple(whole, id, 0, 0);
}

struct reading {
    const char *text; /* NULL if top-down does not tell */
    bool agrees;
};

static bool is_expected(const char *id, const struct check *check)
{
    return is_named(id, check->nodes[0]) || is_named(id, check->nodes[1]);
}

/* A tree that stops above the expected nodes can still rule them out. Counters that all stay 0 measure nothing. */
static struct reading read_topdown(struct document *document, const struct diagnosis *diagnosis,
                                   const struct check *check)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const struct topdown_node *ceiling = NULL;
    bool has_part[2] = {false, !check->nodes[1]};
    double sum = 0;
    double stalled = 0;
    VEC_EACH(node, &diagnosis->tree) {
        if (isnan(node->share) || g_strcmp0(node->base, "parent") == 0)
            continue;
        stalled += g_str_equal(node->id, "retiring") ? 0 : node->share;
        if (is_named(node->id, check->ceilings) && (!ceiling || node->depth > ceiling->depth))
            ceiling = node;
        for (size_t i = 0; i < 2; i++)
            has_part[i] |= is_named(node->id, check->nodes[i]);
        if (is_expected(node->id, check) && !is_expected(node->parent, check)) {
            sum += node->share;
            g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", node->title, text_percent(node->share).text);
        }
    }
    bool is_whole = has_part[0] && has_part[1];
    bool agrees = sum >= check->least;
    if (!agrees && !is_whole && ceiling)
        g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", ceiling->title,
                               text_percent(ceiling->share).text);
    bool tells = stalled > 0 && (agrees || is_whole || (ceiling && sum + ceiling->share < check->least));
    return (struct reading){tells ? document_text(document, "%s", text->str) : NULL, agrees};
}

static struct table *add_table(struct document *document)
{
    static const struct column columns[] = {{"check", NULL, COLUMN_PLAIN},
                                            {"seen", "Seen", COLUMN_PLAIN},
                                            {"expected", "Top-down should show", COLUMN_PLAIN},
                                            {"verdict", "Verdict", COLUMN_PLAIN},
                                            {"suspect", NULL, COLUMN_PLAIN},
                                            {"evidence", "Evidence", COLUMN_PROSE},
                                            {0}};
    return document_add_table(document, CROSS_CHECK_TABLE, "Cross-check", columns);
}

void cross_check_report(struct document *document, struct view *const *views, size_t count)
{
    if (count && run_is_partly_sampled(views[0]->run))
        return;
    struct table *table = NULL;
    for (const struct check *check = checks; check < checks + G_N_ELEMENTS(checks); check++) {
        struct reading topdown = {0};
        const char *seen = NULL;
        for (size_t i = count; i-- > 0 && !topdown.text;)
            topdown = read_topdown(document, views[i]->diagnosis, check);
        for (size_t i = 0; i < count && topdown.text && !seen; i++)
            seen = check->witness(document, views[i], check);
        if (!seen)
            continue;
        const char *evidence = document_text(document, "%s; top-down has %s", seen, topdown.text);
        const char *advice = document_text(document, "suspect %s", check->suspect);
        table = table ? table : add_table(document);
        table_add_row(table, text_value(check->id), text_value(check->seen), text_value(check->expected),
                      text_value(topdown.agrees ? "agree" : "disagree"),
                      text_value(topdown.agrees ? NULL : check->suspect),
                      text_value(topdown.agrees ? evidence : document_text(document, "%s; %s", evidence, advice)));
        if (!topdown.agrees)
            document_add_finding(
                document, "sources_disagree", SEVERITY_WARNING,
                document_text(document, "%s, but top-down disagrees: it should show %s", check->seen, check->expected),
                evidence, advice);
    }
}
