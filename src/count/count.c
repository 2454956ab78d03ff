#include "count/count.h"

#include "base/error.h"
#include "count/engine.h"
#include "count/session.h"
#include "count/valgrind.h"

enum {
    MIN_LINE_BYTES = 16, /* an instruction must fit in two */
    MAX_LINE_BYTES = 4096,
    MAX_CACHE_LINES = 1 << 24,
};

const struct count_settings count_default_settings = {
    .collects_at_start = true,
    .instruments_at_start = true,
    .follows_exec = true,
    .caches = {[CACHE_I1] = {32 << 10, 8, 64}, [CACHE_D1] = {32 << 10, 8, 64}, [CACHE_LL] = {8 << 20, 16, 64}},
};

const char *const cpu_level_names[] = {"native", "x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", NULL};

static bool is_power_of_two(uint64_t number)
{
    return number && !(number & (number - 1));
}

bool cache_geometry_parse(const char *text, struct cache_geometry *geometry, GError **error)
{
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    guint64 numbers[3];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (g_strv_length(words) != G_N_ELEMENTS(numbers) ||
            !g_ascii_string_to_unsigned(g_strstrip(words[i]), 10, 1, UINT32_MAX, &numbers[i], NULL))
            return fail_as(error, ERROR_USAGE, "'%s' is not SIZE,WAYS,LINE_SIZE in bytes, such as 32768,8,64", text);
    *geometry = (struct cache_geometry){numbers[0], numbers[1], numbers[2]};
    if (!is_power_of_two(numbers[2]) || numbers[2] < MIN_LINE_BYTES || numbers[2] > MAX_LINE_BYTES)
        return fail_as(error, ERROR_USAGE, "the line size must be a power of two from %d to %d", MIN_LINE_BYTES,
                       MAX_LINE_BYTES);
    if (numbers[1] > 1 << MAX_WAY_BITS)
        return fail_as(error, ERROR_USAGE, "a cache may have at most %d ways", 1 << MAX_WAY_BITS);
    uint64_t set_bytes = numbers[1] * numbers[2];
    if (numbers[0] % set_bytes || !is_power_of_two(numbers[0] / set_bytes))
        return fail_as(error, ERROR_USAGE, "the number of sets, SIZE / (WAYS * LINE_SIZE), must be a power of two");
    return numbers[0] / numbers[2] <= MAX_CACHE_LINES ||
           fail_as(error, ERROR_USAGE, "a cache may have at most %d lines", MAX_CACHE_LINES);
}

void count_outcome_clear(struct count_outcome *outcome)
{
    g_strfreev(outcome->files);
    g_strfreev(outcome->notes);
}

bool count_run(const struct count_plan *plan, struct count_outcome *outcome, GError **error)
{
    *outcome = (struct count_outcome){0};
    struct engine engine;
    return engine_for_host(&engine) ? session_run(&engine, plan, outcome, error) : valgrind_run(plan, outcome, error);
}
