#include "model/gauges.h"

#include <math.h>

enum {
    DROPPED_MANTISSA_BITS = 44 /* of a double's 52 */
};

uint32_t gauges_id(struct gauges *gauges, const char *name, const char *unit, const char *source)
{
    struct string_pool *strings = &gauges->strings;
    uint32_t name_id = string_pool_id(strings, name);
    uint32_t source_id = string_pool_id(strings, source);
    uint32_t id = id_map_intern(&gauges->ids, name_id, source_id, gauges->list.count);
    if (id == gauges->list.count)
        vec_push(&gauges->list, (struct gauge){.name = string_pool_text(strings, name_id),
                                               .unit = string_pool_intern(strings, unit),
                                               .source = string_pool_text(strings, source_id)});
    return id;
}

static void add_to_bucket(struct gauges *gauges, uint32_t id, double value, uint64_t held_ns)
{
    struct gauge *gauge = &gauges->list.items[id];
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t index = id_map_intern(&gauges->bucket_ids, bits >> DROPPED_MANTISSA_BITS, id, gauge->buckets.count);
    vec_extend_to(&gauge->buckets, (size_t)index + 1);
    struct gauge_bucket *bucket = &gauge->buckets.items[index];
    /* Readings of no length count only where there are no others. */
    double weight = held_ns ? (double)held_ns : 1e-30;
    bucket->held_ns += weight;
    bucket->value += (value - bucket->value) * (weight / bucket->held_ns);
}

void gauges_add(struct gauges *gauges, uint32_t id, struct gauge_reading reading)
{
    const struct time_window *window = &gauges->window;
    if (!isfinite(reading.value) || reading.end_ns < reading.start_ns ||
        !window_meets(window, reading.start_ns, reading.end_ns))
        return;
    reading.start_ns = window_clamp(window, reading.start_ns) + window->offset_ns;
    reading.end_ns = window_clamp(window, reading.end_ns) + window->offset_ns;
    struct gauge *gauge = &gauges->list.items[id];
    gauge->min = gauge->count ? MIN(gauge->min, reading.value) : reading.value;
    gauge->max = gauge->count ? MAX(gauge->max, reading.value) : reading.value;
    gauge->count++;
    gauge->held_ns += reading.end_ns - reading.start_ns;
    add_to_bucket(gauges, id, reading.value, reading.end_ns - reading.start_ns);
    if (gauges->keeps_readings)
        vec_push(&gauge->readings, reading);
}

void gauges_set(struct gauges *gauges, uint32_t id, uint64_t time_ns, double value)
{
    struct gauge *gauge = &gauges->list.items[id];
    if (gauge->is_set) {
        time_ns = MAX(time_ns, gauge->set_ns);
        gauges_add(gauges, id, (struct gauge_reading){gauge->set_ns, time_ns, gauge->set_value});
    } else {
        vec_push(&gauges->set_ids, id);
    }
    gauge->is_set = true;
    gauge->set_ns = time_ns;
    gauge->set_value = value;
}

void gauges_end_file(struct gauges *gauges, uint64_t end_ns)
{
    VEC_EACH(id, &gauges->set_ids) {
        gauges_set(gauges, *id, end_ns, NAN);
        gauges->list.items[*id].is_set = false;
    }
    vec_clear(&gauges->set_ids);
    gauges->window = (struct time_window){0};
}

void gauges_clear(struct gauges *gauges)
{
    VEC_EACH(gauge, &gauges->list) {
        vec_clear(&gauge->buckets);
        vec_clear(&gauge->readings);
    }
    vec_clear(&gauges->list);
    vec_clear(&gauges->set_ids);
    string_pool_clear(&gauges->strings);
    id_map_clear(&gauges->ids);
    id_map_clear(&gauges->bucket_ids);
}

static double total_weight(const struct gauge *gauge)
{
    double weight = 0;
    VEC_EACH(bucket, &gauge->buckets)
        weight += bucket->held_ns;
    return weight;
}

double gauge_mean(const struct gauge *gauge)
{
    double weight = total_weight(gauge);
    double mean = 0;
    VEC_EACH(bucket, &gauge->buckets)
        mean += bucket->value * (bucket->held_ns / weight);
    return CLAMP(mean, gauge->min, gauge->max);
}

static int compare_buckets(const void *left, const void *right)
{
    return COMPARE(((const struct gauge_bucket *)left)->value, ((const struct gauge_bucket *)right)->value);
}

double gauge_percentile(const struct gauge *gauge, double share)
{
    size_t count = gauge->buckets.count;
    g_autofree struct gauge_bucket *sorted = g_memdup2(gauge->buckets.items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_buckets);
    double wanted = share * total_weight(gauge);
    size_t i = 0;
    for (double held = sorted[0].held_ns; i + 1 < count && held < wanted;)
        held += sorted[++i].held_ns;
    return sorted[i].value;
}
