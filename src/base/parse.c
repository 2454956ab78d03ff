#include "base/parse.h"

#include "base/error.h"

#include <math.h>

enum {
    MAX_CPU = 65535
};

struct unit {
    const char *suffix;
    double scale;
};

static bool parse_scaled(const char *text, const struct unit *units, uint64_t *value)
{
    char *suffix;
    double number = g_ascii_strtod(text, &suffix);
    if (suffix == text || !(number >= 0))
        return false;
    for (const struct unit *unit = units; unit->suffix; unit++) {
        if (strcmp(suffix, unit->suffix) == 0 && number * unit->scale < 0x1p63) {
            *value = (uint64_t)llround(number * unit->scale);
            return true;
        }
    }
    return false;
}

bool parse_duration(const char *text, uint64_t *duration_ns, GError **error)
{
    static const struct unit units[] = {{"", 1e9},   {"ns", 1},     {"us", 1e3},  {"ms", 1e6}, {"s", 1e9},
                                        {"m", 6e10}, {"min", 6e10}, {"h", 36e11}, {0}};
    return parse_scaled(text, units, duration_ns) ||
           fail_as(error, ERROR_USAGE, "'%s' is not a time; write it like 1.5s, 200ms or 2m", text);
}

bool parse_count(const char *text, uint64_t *count, GError **error)
{
    static const struct unit units[] = {{"", 1}, {"k", 1e3}, {"K", 1e3}, {"M", 1e6}, {"G", 1e9}, {0}};
    return (parse_scaled(text, units, count) && *count > 0) ||
           fail_as(error, ERROR_USAGE, "'%s' is not a positive number; write it like 4000 or 10M", text);
}

bool parse_range(char *text, uint32_t most, guint64 *first, guint64 *last)
{
    g_auto(GStrv) ends = g_strsplit(g_strstrip(text), "-", 2);
    return ends[0] && g_ascii_string_to_unsigned(ends[0], 10, 0, most, first, NULL) &&
           g_ascii_string_to_unsigned(ends[1] ? ends[1] : ends[0], 10, *first, most, last, NULL);
}

bool parse_cpu_list(const char *text, number_list *cpus, GError **error)
{
    g_auto(GStrv) ranges = g_strsplit(text, ",", -1);
    bool valid = ranges[0] != NULL;
    for (char **range = ranges; valid && *range; range++) {
        guint64 first = 0;
        guint64 last = 0;
        valid = parse_range(*range, MAX_CPU, &first, &last);
        for (guint64 cpu = first; valid && cpu <= last; cpu++)
            if (!number_list_has(cpus, (uint32_t)cpu))
                vec_push(cpus, (uint32_t)cpu);
    }
    return valid || fail_as(error, ERROR_USAGE, "'%s' is not a list of CPUs; write it like 0,2-5", text);
}

bool number_list_has(const number_list *list, uint32_t number)
{
    VEC_EACH(item, list)
        if (*item == number)
            return true;
    return false;
}
