#include "analysis/metrics.h"

#include "pmu/catalog.h"
#include "pmu/event.h"
#include "pmu/event_list.h"

#include <math.h>

/* The series that one metric takes its events from: for each key, one in each pass that it uses. */
struct binding {
    bool is_possible;
    VEC(uint32_t) series;
};

struct evaluation {
    struct metrics *metrics;
    size_t domain;
    const double *values;
    const struct binding *binding; /* NULL while it is being found */
    VEC(const char *) keys;        /* that the formula has used, while it is */
    struct metric_result result;
};

static void binding_free(void *pointer)
{
    struct binding *binding = pointer;
    vec_clear(&binding->series);
    g_free(binding);
}

static const char *intern(struct metrics *metrics, char *text)
{
    const char *kept = string_pool_intern(&metrics->names, text);
    g_free(text);
    return kept;
}

static bool is_core_pmu(const char *name)
{
    return name && words_glob("cpu cpu_core cpu_atom cpu_lowpower armv[789]* apple_*", name);
}

static void split_name(struct metrics *metrics, const char *event, struct series_total *series)
{
    /* perf stat --no-merge writes "EVENT [PMU]". */
    const char *bracket = strstr(event, " [");
    g_autofree char *name = g_strndup(event, bracket ? (size_t)(bracket - event) : strlen(event));
    g_auto(event_parts) parts;
    event_parts_split(name, &parts);
    char *levels = strchr(parts.name, ':'); /* cpu_core/cycles:u/ */
    const char *modifiers = levels && !parts.is_tracepoint ? levels + 1 : parts.modifiers;
    if (modifiers != parts.modifiers)
        *levels = '\0';
    series->term = string_pool_intern(&metrics->names, parts.name);
    series->pmu = bracket ? intern(metrics, g_strndup(bracket + 2, strcspn(bracket + 2, "]")))
                          : string_pool_intern(&metrics->names, parts.pmu);
    struct perf_event_attr attr = {0};
    bool is_software = (event_parse_name(parts.name, &attr) && attr.type == PERF_TYPE_SOFTWARE) ||
                       words_have(TOOL_EVENTS " " COUNTER_PEAK_MEMORY, parts.name);
    bool has_user = strchr(modifiers, 'u');
    bool has_kernel = strchr(modifiers, 'k');
    if (!is_software && (!series->pmu || is_core_pmu(series->pmu)))
        series->domain = has_user == has_kernel ? "" : has_user ? ":u" : ":k";
}

/* A model that only stands in for unknown cores gives way to one that an event points to. */
static void choose_model(struct metrics *metrics, const struct report_options *options)
{
    const struct counters *counters = metrics->counters;
    const char *name = options->cpu_model ? options->cpu_model : counters->cpu_id;
    metrics->model = name && *name ? cpu_model_named(name, NULL) : NULL;
    if (metrics->model)
        return;
    metrics->is_model_guessed = true;
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < counters->series.count; i++) {
        const struct series_total *series = &metrics->series[i];
        if (!series->domain || series->state != COUNT_MEASURED || !g_hash_table_add(tried, (char *)series->term))
            continue;
        g_autofree char *folded = name_folded(series->term);
        const struct cpu_model *guess = cpu_model_guess(folded);
        guess = guess ? guess : cpu_model_guess(series->pmu);
        if (guess && (!metrics->model || !guess->is_fallback))
            metrics->model = guess;
    }
    if (!metrics->model)
        metrics->model = cpu_model_for_id(NULL);
}

/* A cgroup inside another. */
static bool is_nested_scope(const struct counters *counters, const char *scope)
{
    if (!g_str_has_prefix(scope, CGROUP_SCOPE_PREFIX))
        return false;
    const char *path = scope + strlen(CGROUP_SCOPE_PREFIX);
    path += strspn(path, "/");
    VEC_EACH(other, &counters->scopes.strings) {
        if (*other == scope || !g_str_has_prefix(*other, CGROUP_SCOPE_PREFIX))
            continue;
        const char *outer = *other + strlen(CGROUP_SCOPE_PREFIX);
        outer += strspn(outer, "/");
        size_t length = strlen(outer) - g_str_has_suffix(outer, "/");
        if (*path && strncmp(path, outer, length) == 0 && (!length || (path[length] == '/' && path[length + 1])))
            return true;
    }
    return false;
}

static void add_up_scopes(struct metrics *metrics)
{
    const struct counters *counters = metrics->counters;
    g_autofree bool *is_nested = g_new(bool, counters->scopes.strings.count);
    for (size_t i = 0; i < counters->scopes.strings.count; i++)
        is_nested[i] = is_nested_scope(counters, counters->scopes.strings.items[i]);
    VEC_EACH(counter, &counters->totals) {
        struct series_total *series = &metrics->series[counter->series];
        if (is_nested[counter->scope_id] || counter->state == COUNT_NOT_SUPPORTED)
            continue;
        series->state = MAX(series->state, counter->state);
        series->missed += (counter->missed - series->missed) / ++series->scope_count;
        series->spread = hypot(series->spread, counter->spread * counter->value);
        metrics->totals[counter->series] += counter->value;
    }
    for (size_t i = 0; i < counters->series.count; i++) {
        metrics->series[i].spread /= metrics->totals[i] > 0 ? metrics->totals[i] : 1;
        if (metrics->series[i].state != COUNT_MEASURED)
            metrics->totals[i] = NAN;
    }
}

static const char *key_of(struct metrics *metrics, const char *name)
{
    const char *key = g_hash_table_lookup(metrics->keys_by_name, name);
    if (!key) {
        key = intern(metrics, metric_event_key(metrics->model, name));
        g_hash_table_insert(metrics->keys_by_name, g_strdup(name), (char *)key);
    }
    return key;
}

static uint32_t first_with_key(const struct metrics *metrics, const char *key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(metrics->first_with_key, key)) - 1;
}

static void index_series(struct metrics *metrics)
{
    const char *core = NULL;
    bool is_hybrid = false;
    for (size_t i = 0; i < metrics->counters->series.count; i++) {
        const struct series_total *series = &metrics->series[i];
        is_hybrid |= series->domain && series->pmu && core && series->pmu != core;
        core = series->domain && series->pmu ? series->pmu : core;
    }
    for (size_t i = metrics->counters->series.count; i-- > 0;) {
        struct series_total *series = &metrics->series[i];
        if (series->state != COUNT_MEASURED || (series->pmu && !series->domain))
            continue;
        if (series->domain)
            series->domain =
                intern(metrics, g_strconcat(is_hybrid && series->pmu ? series->pmu : "", series->domain, NULL));
        series->key = key_of(metrics, series->term);
        series->next_with_key = first_with_key(metrics, series->key);
        g_hash_table_insert(metrics->first_with_key, (char *)series->key, GUINT_TO_POINTER(i + 1));
    }
}

static void find_domains(struct metrics *metrics)
{
    const char *cycles = key_of(metrics, "cycles");
    double most = 0;
    for (size_t i = 0; i < metrics->counters->series.count; i++) {
        const struct series_total *series = &metrics->series[i];
        if (!series->key || !series->domain)
            continue;
        size_t at = 0;
        while (at < metrics->domains.count && metrics->domains.items[at] != series->domain)
            at++;
        if (at == metrics->domains.count)
            vec_push(&metrics->domains, series->domain);
        /* Before scaling, since a hybrid CPU's counts are scaled over the time on the other kind of core too. */
        double counted = series->key == cycles ? metrics->totals[i] * (1 - series->missed) : 0;
        if (counted > most) {
            most = counted;
            metrics->domains.items[at] = metrics->domains.items[0];
            metrics->domains.items[0] = series->domain;
        }
    }
    if (!metrics->domains.count)
        vec_push(&metrics->domains, "");
    metrics->bindings = g_new(GHashTable *, metrics->domains.count);
    for (size_t i = 0; i < metrics->domains.count; i++)
        metrics->bindings[i] = g_hash_table_new_full(NULL, NULL, NULL, binding_free);
}

static double if_known(bool is_known, double value)
{
    return is_known ? value : NAN;
}

struct metrics *metrics_new(const struct counters *counters, const struct report_options *options)
{
    struct metrics *metrics = g_new(struct metrics, 1);
    double slots = options->slots ? (double)options->slots : counters->slots;
    *metrics = (struct metrics){
        counters,
        .facts = {if_known(slots, slots), if_known(counters->knows_smt, counters->has_smt), counters->takes_whole_cpus,
                  if_known(counters->installed_memory, counters->installed_memory)},
        .series = g_new0(struct series_total, counters->series.count),
        .totals = g_new0(double, counters->series.count),
        .first_with_key = g_hash_table_new(NULL, NULL),
        .keys_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    for (size_t i = 0; i < counters->series.count; i++)
        split_name(metrics, counters->series.items[i].event, &metrics->series[i]);
    add_up_scopes(metrics);
    choose_model(metrics, options);
    index_series(metrics);
    find_domains(metrics);
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    if (!metrics)
        return;
    for (size_t i = 0; i < metrics->domains.count; i++)
        g_hash_table_unref(metrics->bindings[i]);
    g_hash_table_unref(metrics->first_with_key);
    g_hash_table_unref(metrics->keys_by_name);
    string_pool_clear(&metrics->names);
    vec_clear(&metrics->domains);
    g_free(metrics->bindings);
    g_free(metrics->series);
    g_free(metrics->totals);
    g_free(metrics);
}

/* From `series` on, the first with its key that is of the evaluation's domain; or NO_ID. */
static uint32_t in_domain(const struct evaluation *evaluation, uint32_t series)
{
    const struct metrics *metrics = evaluation->metrics;
    while (series != NO_ID && metrics->series[series].domain &&
           metrics->series[series].domain != metrics->domains.items[evaluation->domain])
        series = metrics->series[series].next_with_key;
    return series;
}

static double mean_of_key(const struct evaluation *evaluation, const char *key, bool *is_bound)
{
    double sum = 0;
    unsigned count = 0;
    VEC_EACH(series, &evaluation->binding->series) {
        if (evaluation->metrics->series[*series].key != key)
            continue;
        *is_bound = true;
        sum += isnan(evaluation->values[*series]) ? 0 : evaluation->values[*series];
        count += !isnan(evaluation->values[*series]);
    }
    return count ? sum / count : NAN;
}

static bool event_value(const char *name, double *value, void *context)
{
    struct evaluation *evaluation = context;
    const char *key = key_of(evaluation->metrics, name);
    bool is_bound = false;
    *value = evaluation->binding ? mean_of_key(evaluation, key, &is_bound) : 1;
    if (evaluation->binding)
        return is_bound;
    vec_push(&evaluation->keys, key);
    return in_domain(evaluation, first_with_key(evaluation->metrics, key)) != NO_ID;
}

static const struct binding *binding_of(struct metrics *metrics, const struct model_metric *metric, size_t domain);

static double given_value(const struct metrics *metrics, const struct model_metric *metric)
{
    VEC_EACH(share, &metrics->counters->shares)
        if (share->count && strcmp(share->id, metric->id) == 0)
            return share->sum / share->count;
    return NAN;
}

static bool metric_value(const struct model_metric *metric, double *value, void *context)
{
    struct evaluation *evaluation = context;
    struct metric_result result = metrics_evaluate(evaluation->metrics, metric, evaluation->domain, evaluation->values);
    *value = result.value;
    if (!isnan(result.value)) {
        evaluation->result.missed = MAX(evaluation->result.missed, result.missed);
        evaluation->result.uses_hardware |= result.uses_hardware;
    }
    return !isnan(result.value) || binding_of(evaluation->metrics, metric, evaluation->domain)->is_possible;
}

static bool run_formula(struct evaluation *evaluation, const char *formula)
{
    struct metrics *metrics = evaluation->metrics;
    struct metric_source source = {metrics->model, metrics->facts, event_value,
                                   metric_value,   evaluation,     &evaluation->keys.count};
    return metric_evaluate(&source, formula, &evaluation->result.value);
}

/* One pass's series for a key: that of `group` if there is one, else the one that ran longest. Moves `*next` on. */
static uint32_t take_from_pass(const struct evaluation *evaluation, uint32_t *next, uint32_t pass, uint32_t group)
{
    const struct metrics *metrics = evaluation->metrics;
    const struct counter_series *all = metrics->counters->series.items;
    uint32_t best = NO_ID;
    for (; *next != NO_ID && all[*next].pass <= pass;
         *next = in_domain(evaluation, metrics->series[*next].next_with_key))
        if (all[*next].pass == pass &&
            (best == NO_ID || (group && all[*next].group == group) ||
             (!(group && all[best].group == group) && metrics->series[*next].missed < metrics->series[best].missed)))
            best = *next;
    return best;
}

/* The group that holds the most of the keys in a pass; 0 if there are no groups. */
static uint32_t best_group(const struct evaluation *evaluation, const uint32_t *next, uint32_t pass)
{
    const struct metrics *metrics = evaluation->metrics;
    const struct counter_series *all = metrics->counters->series.items;
    g_autoptr(GHashTable) votes = g_hash_table_new(NULL, NULL);
    uint32_t best = 0;
    unsigned most = 0;
    for (size_t i = 0; i < evaluation->keys.count; i++) {
        for (uint32_t id = next[i]; id != NO_ID && all[id].pass == pass;
             id = in_domain(evaluation, metrics->series[id].next_with_key)) {
            void *group = GUINT_TO_POINTER(all[id].group);
            unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(votes, group)) + 1;
            g_hash_table_insert(votes, group, GUINT_TO_POINTER(count));
            best = all[id].group && count > most ? all[id].group : best;
            most = all[id].group ? MAX(most, count) : most;
        }
    }
    return best;
}

static void drop_repeated_keys(struct evaluation *evaluation)
{
    size_t kept = 0;
    VEC_EACH(key, &evaluation->keys) {
        size_t at = 0;
        while (at < kept && evaluation->keys.items[at] != *key)
            at++;
        evaluation->keys.items[at] = *key;
        kept += at == kept;
    }
    evaluation->keys.count = kept;
}

/* The passes that have every key, or if there are none, whatever each pass has. */
static void choose_series(struct evaluation *evaluation, struct binding *binding)
{
    drop_repeated_keys(evaluation);
    size_t count = evaluation->keys.count;
    g_autofree uint32_t *next = g_new(uint32_t, count);
    for (size_t i = 0; i < count; i++)
        next[i] = in_domain(evaluation, first_with_key(evaluation->metrics, evaluation->keys.items[i]));
    struct binding partial = {0};
    for (uint32_t pass = 0; count && pass <= evaluation->metrics->counters->pass; pass++) {
        size_t start = partial.series.count;
        uint32_t group = best_group(evaluation, next, pass);
        for (size_t i = 0; i < count; i++) {
            uint32_t series = take_from_pass(evaluation, &next[i], pass, group);
            if (series != NO_ID)
                vec_push(&partial.series, series);
        }
        for (size_t i = start; partial.series.count - start == count && i < partial.series.count; i++)
            vec_push(&binding->series, partial.series.items[i]);
    }
    if (binding->series.count)
        vec_clear(&partial.series);
    else
        binding->series = partial.series;
}

static const struct binding *binding_of(struct metrics *metrics, const struct model_metric *metric, size_t domain)
{
    struct binding *binding = g_hash_table_lookup(metrics->bindings[domain], metric);
    if (binding)
        return binding;
    binding = g_new0(struct binding, 1);
    g_hash_table_insert(metrics->bindings[domain], (void *)metric, binding);
    struct evaluation evaluation = {metrics, domain, .values = metrics->totals};
    binding->is_possible = run_formula(&evaluation, metric->formula);
    if (binding->is_possible)
        choose_series(&evaluation, binding);
    vec_clear(&evaluation.keys);
    return binding;
}

struct metric_result metrics_evaluate(struct metrics *metrics, const struct model_metric *metric, size_t domain,
                                      const double *values)
{
    double given = values == metrics->totals && !domain ? given_value(metrics, metric) : NAN;
    if (!isnan(given))
        return (struct metric_result){given, .uses_hardware = true};
    struct evaluation evaluation = {metrics, domain, values, .binding = binding_of(metrics, metric, domain)};
    struct metric_result *result = &evaluation.result;
    if (!evaluation.binding->is_possible || !run_formula(&evaluation, metric->formula) || !isfinite(result->value))
        return (struct metric_result){.value = NAN};
    VEC_EACH(series, &evaluation.binding->series) {
        result->missed = MAX(result->missed, metrics->series[*series].missed);
        result->uses_hardware |= metrics->series[*series].domain != NULL;
    }
    if (metric_is_topdown(metric))
        result->value = CLAMP(result->value, 0, 1);
    return *result;
}

double metrics_value(struct metrics *metrics, const char *name)
{
    const struct model_metric *known = cpu_model_metric(metrics->model, name);
    struct model_metric alone = {name, .formula = name};
    double value = metrics_evaluate(metrics, known && known->kind ? known : &alone, 0, metrics->totals).value;
    g_hash_table_remove(metrics->bindings[0], &alone);
    return value;
}

void metrics_each_input(struct metrics *metrics, const struct model_metric *metric,
                        void (*visit)(const struct counter_series *series, double value, void *context), void *context)
{
    struct evaluation evaluation = {metrics, 0, metrics->totals, .binding = binding_of(metrics, metric, 0)};
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    VEC_EACH(series, &evaluation.binding->series) {
        const char *key = metrics->series[*series].key;
        if (g_hash_table_add(seen, (char *)key))
            visit(&metrics->counters->series.items[*series], mean_of_key(&evaluation, key, &(bool){0}), context);
    }
}
