#include "analysis/thresholds.h"

#include "base/error.h"
#include "base/text_lines.h"
#include "pmu/formula.h"
#include "pmu/sunway.h"

#include <math.h>

/* "0.03", "3%", or "-" for none. */
static bool parse_limit(const char *text, double *limit)
{
    char *end;
    *limit = g_ascii_strtod(text, &end);
    if (end == text) {
        *limit = NAN;
        return !*text || strcmp(text, "-") == 0;
    }
    end += strspn(end, " ");
    *limit /= *end == '%' ? 100 : 1;
    return !end[*end == '%'];
}

static bool parse_limits(const struct data_row *row, struct limits *limits)
{
    limits->is_low_bad = names_match(row->fields[1], "below");
    return (limits->is_low_bad || names_match(row->fields[1], "above")) &&
           parse_limit(row->fields[2], &limits->warning) && parse_limit(row->fields[3], &limits->severe) &&
           !(limits->is_low_bad ? limits->severe > limits->warning : limits->severe < limits->warning);
}

/* Here an indented line is a row of its own. */
static void add_users_text(struct data_table *table, const char *text)
{
    g_auto(GStrv) lines =
        g_regex_split_simple("\r\n?|\n", text + byte_order_mark_length(text, strlen(text)), G_REGEX_RAW, 0);
    for (char **line = lines; *line; line++)
        g_strstrip(*line);
    g_autofree char *plain = g_strjoinv("\n", lines);
    g_autofree char *lower = g_ascii_strdown(plain, -1);
    data_table_add_text(table, lower);
}

static bool any_value(G_GNUC_UNUSED const char *name, double *value, G_GNUC_UNUSED void *context)
{
    *value = 1;
    return true;
}

static const char *fault_of(const struct data_row *row)
{
    double least;
    bool is_check = strcmp(row->kind, "check") == 0;
    if ((!is_check && strcmp(row->kind, "only") != 0) || *row->fields[4] ||
        !(is_check ? parse_limits(row, &(struct limits){0}) : parse_limit(row->fields[2], &least)))
        return "write it like 'check | ipc | below | 1.5 | 1.0', with the warning first and decimal points";
    if (!is_check && !formula_evaluate(row->fields[1], &(struct formula_names){.value_of = any_value}, &least))
        return "its formula cannot be read";
    return cpu_model_metric(cpu_model_for_id(NULL), row->fields[0]) || cpu_model_metric(sunway_model(), row->fields[0])
               ? NULL
               : "there is no such metric; hotlens events --table metrics lists them";
}

bool thresholds_check(const char *text, GError **error)
{
    struct data_table table = {0};
    add_users_text(&table, text);
    bool is_valid = true;
    VEC_EACH(row, &table.rows)
        if (is_valid && fault_of(row))
            is_valid = fail_as(error, ERROR_USAGE, "line %u: %s", row->line, fault_of(row));
    data_table_clear(&table);
    return is_valid;
}

void thresholds_load(struct data_table *table, const char *file, const char *users_text)
{
    data_table_add_file(table, file);
    if (users_text)
        add_users_text(table, users_text);
}

bool thresholds_limits(const struct data_table *table, const char *metric, struct limits *limits)
{
    const struct data_row *row = data_find(table, "check", metric);
    return row && parse_limits(row, limits) && !(isnan(limits->warning) && isnan(limits->severe));
}

enum verdict limits_judge(const struct limits *limits, double value)
{
    double sign = limits->is_low_bad ? -1 : 1;
    return sign * value > sign * limits->severe     ? VERDICT_SEVERE
           : sign * value >= sign * limits->warning ? VERDICT_WARNING
                                                    : VERDICT_HEALTHY;
}

enum verdict thresholds_judge(const struct data_table *table, struct metrics *metrics, const char *metric, double value)
{
    struct limits limits;
    if (isnan(value) || !thresholds_limits(table, metric, &limits))
        return VERDICT_NONE;
    const struct data_row *gate = data_find(table, "only", metric);
    double least;
    if (gate && parse_limit(gate->fields[2], &least) && !isnan(least) &&
        !(metrics_value(metrics, gate->fields[1]) >= least))
        return VERDICT_NONE;
    return limits_judge(&limits, value);
}
