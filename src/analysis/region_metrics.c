#include "analysis/region_metrics.h"

#include "pmu/formula.h"

#include <math.h>

#define SLOWEST_CYCLES "slowest_cycles"

/* Two counts of two digits each. */
static const double WORST_ROUNDING = 0.1;

static bool has_event(struct regions *regions, const struct region_pass *pass, const char *event)
{
    return !isnan(regions_sum(regions, pass, SCOPE_ALL_CORES, event));
}

/* Details that stop at 31 bits, of a region whose summary goes beyond. */
static bool is_wrapped(const struct region_view *view, const struct region_pass *pass)
{
    VEC_EACH(summary, &view->region->passes)
        VEC_EACH(event, &view->region->events)
            if (pass->may_be_wrapped && !summary->has_cores && has_event(view->regions, pass, *event) &&
                regions_sum(view->regions, summary, SCOPE_MOST_CORE, *event) / summary->reports > INT32_MAX)
                return true;
    return false;
}

/* A run often prints both a summary and details. The details are exact, but fewer ranks may print them. */
static bool has_better_twin(const struct region_view *view, const struct region_pass *pass)
{
    VEC_EACH(twin, &view->region->passes)
        if (twin != pass && twin->events == pass->events && !is_wrapped(view, twin))
            return twin->reports + twin->has_cores > pass->reports;
    return false;
}

static void choose_passes(struct region_view *view)
{
    VEC_EACH(pass, &view->region->passes) {
        if (is_wrapped(view, pass)) {
            view->has_wrapped_pass = true;
            continue;
        }
        if (!has_better_twin(view, pass))
            vec_push(&view->passes, pass);
        if (pass->has_cores)
            vec_push(&view->detail_passes, pass);
    }
}

static int compare_views(const void *left, const void *right)
{
    const struct region_view *a = left;
    const struct region_view *b = right;
    int by_cycles = COMPARE(fmax(b->cycles, -1), fmax(a->cycles, -1));
    return by_cycles ? by_cycles : COMPARE(a->region, b->region);
}

region_views region_views_make(struct view *view)
{
    struct regions *regions = &view->run->regions;
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) shared_names = g_hash_table_new(NULL, NULL);
    VEC_EACH(region, &regions->list)
        if (!g_hash_table_add(names, (void *)region->name))
            g_hash_table_add(shared_names, (void *)region->name);

    region_views views = {0};
    VEC_EACH(region, &regions->list) {
        struct region_view made = {regions, view->options, region, .label = region->name};
        if (region->unit && g_hash_table_contains(shared_names, region->name))
            made.label = document_text(view->document, "%s/%s", region->unit, region->name);
        choose_passes(&made);
        made.cycles = region_count(&made, SCOPE_ALL_CORES, SUNWAY_CYCLES);
        vec_push(&views, made);
    }
    vec_sort(&views, compare_views);
    return views;
}

void region_views_clear(region_views *views)
{
    VEC_EACH(view, views) {
        vec_clear(&view->passes);
        vec_clear(&view->detail_passes);
    }
    vec_clear(views);
}

static const pass_list *passes_for(const struct region_view *view, const char *scope)
{
    return g_ascii_isdigit(*scope) ? &view->detail_passes : &view->passes;
}

/* Over the passes that counted both `event` and `beside`. */
static double mean_of(struct regions *regions, const pass_list *passes, const char *scope, const char *event,
                      const char *beside)
{
    double sum = 0;
    unsigned reports = 0;
    VEC_EACH(pass, passes) {
        if (has_event(regions, *pass, event) && has_event(regions, *pass, beside)) {
            sum += regions_sum(regions, *pass, scope, event);
            reports += (*pass)->reports;
        }
    }
    return reports ? sum / reports : NAN;
}

double region_count(const struct region_view *view, const char *scope, const char *event)
{
    return mean_of(view->regions, passes_for(view, scope), scope, event, event);
}

static int compare_cores(const void *left, const void *right)
{
    const struct core_cycles *a = left;
    const struct core_cycles *b = right;
    return a->cycles != b->cycles ? COMPARE(b->cycles, a->cycles) : COMPARE(a->core, b->core);
}

size_t region_rank_cores(const struct region_view *view, core_ranking cores)
{
    for (unsigned core = 0; core < HL_SW_CORES; core++) {
        cores[core] = (struct core_cycles){core, region_count(view, core_scope(core).name, SUNWAY_CYCLES)};
        if (isnan(cores[core].cycles))
            return 0;
    }
    qsort(cores, HL_SW_CORES, sizeof *cores, compare_cores);
    return HL_SW_CORES;
}

struct evaluation {
    const struct region_view *view;
    const char *scope;
    pass_list together; /* the passes that counted every event that the formula names */
};

static void keep_passes_with(const char *name, void *context)
{
    struct evaluation *evaluation = context;
    if (cpu_model_metric(sunway_model(), name))
        return;
    const char *event = strcmp(name, SLOWEST_CYCLES) == 0 ? SUNWAY_CYCLES : name;
    size_t kept = 0;
    VEC_EACH(pass, &evaluation->together)
        if (has_event(evaluation->view->regions, *pass, event))
            evaluation->together.items[kept++] = *pass;
    evaluation->together.count = kept;
}

/* Events of different runs are compared by their rates, as the runs need not be equally long. */
static double scaled_to_mean_run(const struct evaluation *evaluation, const char *scope, const char *event)
{
    const struct region_view *view = evaluation->view;
    const pass_list *passes = passes_for(view, scope);
    return mean_of(view->regions, passes, scope, event, SUNWAY_CYCLES) /
           mean_of(view->regions, passes, scope, SUNWAY_CYCLES, event) * region_count(view, scope, SUNWAY_CYCLES);
}

static bool value_of(const char *name, double *value, void *context)
{
    const struct evaluation *evaluation = context;
    bool is_slowest = strcmp(name, SLOWEST_CYCLES) == 0;
    const char *scope = is_slowest ? SCOPE_MOST_CORE : evaluation->scope;
    const char *event = is_slowest ? SUNWAY_CYCLES : name;
    if (cpu_model_metric(sunway_model(), name))
        *value = region_metric(evaluation->view, scope, name);
    else if (evaluation->together.count)
        *value = mean_of(evaluation->view->regions, &evaluation->together, scope, event, event);
    else
        *value = scaled_to_mean_run(evaluation, scope, event);
    return !isnan(*value);
}

double region_metric(const struct region_view *view, const char *scope, const char *id)
{
    if (strcmp(id, "clock_hz") == 0 && (view->options->sunway_clock_hz || view->region->is_of_later_chip))
        return view->options->sunway_clock_hz ? view->options->sunway_clock_hz : NAN;
    if (strcmp(id, "gld_latency") == 0 && view->options->gld_latency)
        return (double)view->options->gld_latency;

    const struct model_metric *metric = cpu_model_metric(sunway_model(), id);
    struct evaluation evaluation = {view, .scope = scope};
    VEC_EACH(pass, passes_for(view, scope))
        vec_push(&evaluation.together, *pass);
    sunway_each_name(metric->formula, keep_passes_with, &evaluation);
    double value;
    if (!formula_evaluate(metric->formula, &(struct formula_names){value_of, .context = &evaluation}, &value))
        value = NAN;
    vec_clear(&evaluation.together);
    bool is_share = g_strcmp0(metric->kind, "share") == 0;
    return is_share && value > -WORST_ROUNDING && value < 1 + WORST_ROUNDING ? CLAMP(value, 0, 1) : value;
}

struct value rounded_count(double count)
{
    return count >= 0 && count < 0x1p64 ? COUNT_VALUE((uint64_t)round(count)) : NULL_VALUE;
}

struct value region_metric_value(const struct region_view *view, const char *scope, const char *id)
{
    double value = region_metric(view, scope, id);
    const char *kind = cpu_model_metric(sunway_model(), id)->kind;
    if (strcmp(kind, "count") == 0)
        return rounded_count(value);
    if (strcmp(kind, "share") == 0)
        return value >= 0 && value <= 1 ? (struct value){VALUE_SHARE, .real = value} : NULL_VALUE;
    return isfinite(value) ? REAL_VALUE(value) : NULL_VALUE;
}
