#include "analysis/bandwidth.h"

#include "base/clock.h"
#include "pmu/formula.h"
#include "pmu/uncore.h"

#include <math.h>

enum {
    BYTES_PER_COUNT = 64,
    MOST_EVENTS = 16, /* more than the table has for any kind of unit */
};

/* One PMU in one scope. An event that was counted several times has its mean taken. */
struct unit {
    const char *pmu, *scope;
    struct unit_event {
        const char *name;
        double count, seconds;
        unsigned times;
    } events[MOST_EVENTS];
    bool gives_rates;
};

typedef VEC(struct unit) unit_list;

/* perf applies Intel's scale, which already holds the 64 bytes. */
static double in_counts(double value, const char *unit)
{
    static const struct {
        const char *name;
        double bytes;
    } units[] = {{"MiB", 0x1p20}, {"GiB", 0x1p30}, {"MB", 1e6}, {"GB", 1e9}, {"Bytes", 1}};
    for (size_t i = 0; unit && i < G_N_ELEMENTS(units); i++)
        if (g_ascii_strcasecmp(unit, units[i].name) == 0)
            return value * units[i].bytes / BYTES_PER_COUNT;
    return value;
}

static double *seconds_by_pass(const struct metrics *metrics)
{
    const struct counters *counters = metrics->counters;
    double *seconds = g_new0(double, counters->pass + 1);
    for (size_t i = 0; i < counters->series.count; i++)
        if (strcmp(counters->series.items[i].event, COUNTER_WALL_TIME) == 0 && !isnan(metrics->totals[i]))
            seconds[counters->series.items[i].pass] = metrics->totals[i] / (double)NS_PER_SECOND;
    return seconds;
}

static const char *die_in_name(struct metrics *metrics, const char *pmu)
{
    const char *die = strstr(pmu, "sccl");
    g_autofree char *name = die ? g_strndup(die, strcspn(die, "_")) : NULL;
    return string_pool_intern(&metrics->names, name);
}

static void add_count(struct unit *unit, const char *name, double count, double seconds)
{
    size_t at = 0;
    while (at < MOST_EVENTS - 1 && unit->events[at].name && unit->events[at].name != name)
        at++;
    struct unit_event *event = &unit->events[at];
    *event = (struct unit_event){name, event->count + count, event->seconds + seconds, event->times + 1};
}

static void name_series(struct metrics *metrics, struct bandwidth *bandwidth)
{
    const struct counters *counters = metrics->counters;
    bandwidth->names = g_new0(const char *, counters->series.count);
    bandwidth->pmus = g_new0(const char *, counters->series.count);
    for (size_t i = 0; i < counters->series.count; i++) {
        g_autofree char *pmu = g_strdup(metrics->series[i].pmu);
        g_autofree char *name = uncore_event_name(&bandwidth->rules, &pmu, metrics->series[i].term);
        bandwidth->names[i] = string_pool_intern(&metrics->names, name);
        bandwidth->pmus[i] = string_pool_intern(&metrics->names, pmu);
    }
}

static unit_list gather_units(struct metrics *metrics, const struct bandwidth *bandwidth)
{
    const struct counters *counters = metrics->counters;
    g_autofree double *seconds = seconds_by_pass(metrics);
    unit_list units = {0};
    struct id_map ids = {0};
    VEC_EACH(counter, &counters->totals) {
        const struct counter_series *series = &counters->series.items[counter->series];
        const char *pmu = bandwidth->pmus[counter->series];
        if (!bandwidth->names[counter->series] || counter->state != COUNT_MEASURED)
            continue;
        uint32_t id = id_map_intern(&ids, (uintptr_t)pmu, counter->scope_id, units.count);
        if (id >= units.count)
            vec_push(&units, (struct unit){pmu, .scope = counter->scope});
        /* perf adds up the running times of all that it merges, but a die's own PMU is opened once. */
        double own_seconds = die_in_name(metrics, pmu) && counter->missed < 1
                                 ? counter->running_ns / (1 - counter->missed) / (double)NS_PER_SECOND
                                 : 0;
        add_count(&units.items[id], bandwidth->names[counter->series], in_counts(counter->value, series->unit),
                  seconds[series->pass] > 0 ? seconds[series->pass] : own_seconds);
    }
    id_map_clear(&ids);
    return units;
}

static bool unit_value(const char *name, double *value, void *context)
{
    const struct unit *unit = context;
    for (const struct unit_event *event = unit->events; event < unit->events + MOST_EVENTS && event->name; event++) {
        if (strcmp(event->name, name) == 0) {
            *value = !unit->gives_rates   ? event->count / event->times
                     : event->seconds > 0 ? event->count / event->seconds
                                          : NAN;
            return true;
        }
    }
    return false;
}

static double unit_formula(struct unit *unit, const char *formula, bool as_rate)
{
    double value;
    unit->gives_rates = as_rate;
    return formula_evaluate(formula, &(struct formula_names){unit_value, .context = unit}, &value) ? value : NAN;
}

static bool measure_unit(struct metrics *metrics, struct unit *unit, const struct data_row *rule,
                         struct uncore_row *row)
{
    if (!words_glob(rule->fields[0], unit->pmu))
        return false;
    const char *die = die_in_name(metrics, unit->pmu);
    *row = (struct uncore_row){"unit", unit->pmu, die || strcmp(unit->scope, SCOPE_COMMAND) == 0 ? die : unit->scope,
                               .unit_count = 1};
    for (size_t i = 0; i < 2; i++) {
        row->amounts[i] = unit_formula(unit, rule->fields[1 + i], false);
        row->rates[i] = unit_formula(unit, rule->fields[1 + i], true);
    }
    /* Reads alone are worth showing, but hits need their accesses. */
    int known = !isnan(row->amounts[0]) + !isnan(row->amounts[1]);
    return known >= (strcmp(rule->kind, "memory") == 0 ? 1 : 2);
}

static int compare_rows(const void *left, const void *right)
{
    const struct uncore_row *a = left;
    const struct uncore_row *b = right;
    int order = strverscmp(a->die ? a->die : "", b->die ? b->die : "");
    return order ? order : strverscmp(a->name, b->name);
}

static void add_to(struct uncore_row *sum, const struct uncore_row *row)
{
    sum->unit_count++;
    for (size_t i = 0; i < 2; i++) {
        sum->amounts[i] += row->amounts[i];
        sum->rates[i] += row->rates[i];
    }
}

static uncore_rows tabulate(struct metrics *metrics, unit_list *units, const struct data_table *table, const char *kind)
{
    uncore_rows measured = {0};
    bool has_channels = false;
    VEC_EACH(unit, units) {
        DATA_EACH(rule, table, kind) {
            struct uncore_row row;
            if (measure_unit(metrics, unit, rule, &row)) {
                vec_push(&measured, row);
                has_channels |= !strstr(row.name, "free_running");
                break;
            }
        }
    }
    vec_sort(&measured, compare_rows);
    uncore_rows rows = {0};
    size_t die = 0;
    VEC_EACH(row, &measured) {
        if (has_channels && strstr(row->name, "free_running")) /* the same traffic again */
            continue;
        if (!rows.count)
            vec_push(&rows, (struct uncore_row){"total", .name = "machine"});
        if (row->die && (!die || strcmp(rows.items[die].name, row->die) != 0)) {
            die = rows.count;
            vec_push(&rows, (struct uncore_row){"die", row->die, .die = row->die});
        }
        add_to(rows.items, row);
        if (row->die)
            add_to(&rows.items[die], row);
        if (strpbrk(row->name, G_CSET_DIGITS) &&
            strcmp(row->name, "hisi_l3c") != 0) /* else perf has merged the units */
            vec_push(&rows, *row);
    }
    vec_clear(&measured);
    return rows;
}

void bandwidth_measure(struct metrics *metrics, struct bandwidth *bandwidth)
{
    data_table_add_file(&bandwidth->rules, "uncore");
    name_series(metrics, bandwidth);
    unit_list units = gather_units(metrics, bandwidth);
    bandwidth->memory = tabulate(metrics, &units, &bandwidth->rules, "memory");
    bandwidth->cache = tabulate(metrics, &units, &bandwidth->rules, "cache");
    vec_clear(&units);
}

void bandwidth_rates_of(const struct bandwidth *bandwidth, struct metrics *metrics, const double *values,
                        double seconds, double rates[2])
{
    unit_list units = {0};
    struct id_map ids = {0};
    for (size_t i = 0; i < metrics->counters->series.count; i++) {
        if (!bandwidth->names[i] || isnan(values[i]))
            continue;
        uint32_t id = id_map_intern(&ids, (uintptr_t)bandwidth->pmus[i], 0, units.count);
        if (id >= units.count)
            vec_push(&units, (struct unit){bandwidth->pmus[i], .scope = SCOPE_COMMAND});
        add_count(&units.items[id], bandwidth->names[i], in_counts(values[i], metrics->counters->series.items[i].unit),
                  seconds);
    }
    uncore_rows rows = tabulate(metrics, &units, &bandwidth->rules, "memory");
    for (size_t i = 0; i < 2; i++)
        rates[i] = rows.count ? rows.items->rates[i] : NAN;
    vec_clear(&rows);
    vec_clear(&units);
    id_map_clear(&ids);
}

double uncore_hit_rate(const struct uncore_row *row)
{
    const double *figures = isnan(row->rates[0] + row->rates[1]) ? row->amounts : row->rates;
    return figures[1] > 0 ? MIN(figures[0] / figures[1], 1) : NAN;
}

void bandwidth_describe(const struct bandwidth *bandwidth, GString *line)
{
    static const char *const directions[] = {"read", "written"};
    for (size_t i = 0; bandwidth->memory.count && i < 2; i++) {
        const struct uncore_row *total = bandwidth->memory.items;
        bool has_rate = !isnan(total->rates[i]);
        if (!isnan(total->amounts[i]))
            g_string_append_printf(line, "%s%.2f GB%s %s", line->len ? ", " : "",
                                   (has_rate ? total->rates[i] : total->amounts[i]) / 1e9, has_rate ? "/s" : "",
                                   directions[i]);
    }
    if (bandwidth->cache.count && !isnan(uncore_hit_rate(bandwidth->cache.items)))
        g_string_append_printf(line, "%s%.1f%% L3 hits", line->len ? ", " : "",
                               100 * uncore_hit_rate(bandwidth->cache.items));
    if (line->len)
        g_string_append(line, "; machine-wide on the counted units, not one program's");
}

void bandwidth_clear(struct bandwidth *bandwidth)
{
    vec_clear(&bandwidth->memory);
    vec_clear(&bandwidth->cache);
    data_table_clear(&bandwidth->rules);
    g_free(bandwidth->names);
    g_free(bandwidth->pmus);
}
