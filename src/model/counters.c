#include "model/counters.h"

static uint32_t series_of(struct counters *counters, const struct count *count, uint32_t repeat)
{
    uint32_t event = string_pool_id(&counters->strings, count->event);
    /* Groups and repeats share a field: no real file has 65,536 of either. */
    uint32_t id = id_map_intern(&counters->series_ids, id_pair(event, counters->pass), count->group << 16 ^ repeat,
                                counters->series.count);
    if (id == counters->series.count)
        vec_push(&counters->series, (struct counter_series){string_pool_text(&counters->strings, event),
                                                            string_pool_intern(&counters->strings, count->unit),
                                                            counters->pass, .group = count->group});
    return id;
}

static struct counter *counter_of(struct counters *counters, const struct count *count, uint32_t repeat)
{
    uint32_t series = series_of(counters, count, repeat);
    uint32_t scope = string_pool_id(&counters->scopes, count->scope);
    uint32_t id = id_map_intern(&counters->counter_ids, series, scope, counters->totals.count);
    if (id == counters->totals.count)
        vec_push(&counters->totals, (struct counter){string_pool_text(&counters->scopes, scope),
                                                     counters->series.items[series].event, scope, .series = series});
    return &counters->totals.items[id];
}

static void add_to_interval(struct counters *counters, uint32_t series, double value)
{
    uint32_t interval = (uint32_t)counters->intervals.count - 1;
    size_t *latest = &counters->series.items[series].latest_reading;
    if (!*latest || counters->readings.items[*latest - 1].interval != interval) {
        vec_push(&counters->readings, (struct counter_reading){interval, series, 0});
        *latest = counters->readings.count;
    }
    counters->readings.items[*latest - 1].value += value;
}

static void add_reading(struct counters *counters, struct counter *counter, const struct count *count)
{
    counter->state = MAX(counter->state, count->state);
    counter->missed += (count->missed - counter->missed) / ++counter->reading_count;
    if (count->state != COUNT_MEASURED)
        return;
    counter->value += count->value;
    counter->running_ns += count->running_ns;
    counter->spread = count->spread;
    if (counters->is_in_interval)
        add_to_interval(counters, counter->series, count->value);
}

void counters_add(struct counters *counters, const char *scope, const char *event, double value)
{
    struct count count = {scope, event, .state = COUNT_MEASURED, .value = value};
    add_reading(counters, counter_of(counters, &count, 0), &count);
}

void counters_record(struct counters *counters, const struct count *count)
{
    struct counter *first = counter_of(counters, count, 0);
    first->repeats = first->reading_count && first->round == counters->round ? first->repeats + 1 : 0;
    first->round = counters->round;
    add_reading(counters, first->repeats ? counter_of(counters, count, first->repeats) : first, count);
}

void counters_start_round(struct counters *counters)
{
    counters->round++;
    counters->is_in_interval = false;
}

void counters_start_pass(struct counters *counters)
{
    counters_start_round(counters);
    counters->pass = (uint32_t)counters_pass_count(counters);
    vec_extend_to(&counters->pass_titles, counters->pass + 1);
}

void counters_start_interval(struct counters *counters, uint64_t start_ns, uint64_t end_ns)
{
    counters_start_round(counters);
    counters->is_in_interval = true;
    vec_push(&counters->intervals, (struct counter_interval){start_ns, end_ns});
}

const struct counter *counters_find(const struct counters *counters, const char *scope, const char *event)
{
    VEC_EACH(counter, &counters->totals)
        if (counter->state == COUNT_MEASURED && strcmp(counter->event, event) == 0 &&
            strcmp(counter->scope, scope) == 0)
            return counter;
    return NULL;
}

const struct counter *counters_find_in_pass(struct counters *counters, uint32_t pass, const char *scope,
                                            const char *event)
{
    uint32_t series = id_map_get(&counters->series_ids, id_pair(string_pool_id(&counters->strings, event), pass), 0);
    uint32_t id = id_map_get(&counters->counter_ids, series, string_pool_id(&counters->scopes, scope));
    return id == NO_ID ? NULL : &counters->totals.items[id];
}

void counters_clear(struct counters *counters)
{
    vec_clear(&counters->totals);
    vec_clear(&counters->series);
    vec_clear(&counters->intervals);
    vec_clear(&counters->readings);
    vec_clear(&counters->shares);
    vec_clear(&counters->pass_titles);
    string_pool_clear(&counters->scopes);
    string_pool_clear(&counters->strings);
    id_map_clear(&counters->series_ids);
    id_map_clear(&counters->counter_ids);
    *counters = (struct counters){0};
}
