#include "formats/stat/writer.h"

#include "base/clock.h"
#include "base/json_text.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

static void put_key(GString *out, const char *key)
{
    g_string_append_printf(out, "%s\"%s\" : ", out->str[out->len - 1] == '{' ? "" : ", ", key);
}

static void put_text(GString *out, const char *key, const char *text)
{
    if (!text)
        return;
    put_key(out, key);
    json_append_string(out, text);
}

static void put_number(GString *out, const char *key, int decimals, double number)
{
    put_key(out, key);
    g_string_append_printf(out, "%.*f", decimals, number);
}

/* A count as perf has it: the clocks in milliseconds, and the scope without our prefix. */
struct perf_count {
    char value[48];
    const char *unit;
    const char *cgroup, *scope;
    double running_percent;
};

static struct perf_count as_perf_has_it(const struct count *count, bool is_json)
{
    bool is_cgroup = g_str_has_prefix(count->scope, CGROUP_SCOPE_PREFIX);
    struct perf_count perf = {.unit = count->unit ? count->unit : "",
                              .cgroup = is_cgroup ? count->scope + strlen(CGROUP_SCOPE_PREFIX) : NULL,
                              .scope = is_cgroup || strcmp(count->scope, SCOPE_COMMAND) == 0 ? NULL : count->scope,
                              .running_percent = floor(10000 * (1 - count->missed) + 1e-6) / 100};
    bool is_clock = strcmp(perf.unit, "ns") == 0 && strstr(count->event, "-clock");
    bool is_whole = !is_clock && (!count->unit || strcmp(perf.unit, "ns") == 0 || strcmp(perf.unit, "bytes") == 0);
    perf.unit = is_clock ? "msec" : perf.unit;
    g_snprintf(perf.value, sizeof perf.value, "%.*f",
               is_json    ? 6
               : is_whole ? 0
                          : 2,
               is_clock   ? count->value / (double)NS_PER_MS
               : is_whole ? round(count->value)
                          : count->value);
    if (count->state != COUNT_MEASURED)
        g_strlcpy(perf.value, count->state == COUNT_NOT_COUNTED ? "<not counted>" : "<not supported>",
                  sizeof perf.value);
    return perf;
}

static bool is_numbered(const char *scope, const char *prefix)
{
    const char *number = scope && g_str_has_prefix(scope, prefix) ? scope + strlen(prefix) : "";
    return *number && strspn(number, G_CSET_DIGITS) == strlen(number);
}

static void write_json(GString *out, const struct stat_style *style, const struct count *count, uint64_t time_ns)
{
    struct perf_count perf = as_perf_has_it(count, true);
    g_string_append_c(out, '{');
    if (time_ns)
        put_number(out, "interval", 9, (double)time_ns / (double)NS_PER_SECOND);
    if (is_numbered(perf.scope, "CPU"))
        put_text(out, "cpu", perf.scope + strlen("CPU"));
    else
        put_text(out, is_numbered(perf.scope, "S") ? "socket" : "thread", perf.scope);
    put_text(out, "counter-value", perf.value);
    put_text(out, "unit", perf.unit);
    put_text(out, "event", count->event);
    put_text(out, "cgroup", perf.cgroup);
    if (style->has_spread)
        put_number(out, "variance", 2, 100 * count->spread);
    put_number(out, "event-runtime", 0, count->running_ns);
    put_number(out, "pcnt-running", 2, perf.running_percent);
    if (count->group)
        put_number(out, "group", 0, count->group);
    g_string_append(out, "}\n");
}

static void put_field(GString *out, const char *text, int width, const char *separator)
{
    if (!text)
        return;
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, text);
    g_string_append_printf(out, "%*s%s", *separator ? 0 : width, printable->str, *separator ? separator : " ");
}

void stat_write_count(GString *out, const struct stat_style *style, const struct count *count, uint64_t time_ns)
{
    const char *separator = style->separator;
    if (!separator) {
        write_json(out, style, count, time_ns);
        return;
    }
    struct perf_count perf = as_perf_has_it(count, false);
    if (time_ns)
        g_string_append_printf(out, "%16.9f%s", (double)time_ns / (double)NS_PER_SECOND, *separator ? separator : " ");
    put_field(out, perf.scope, -7, separator);
    put_field(out, is_numbered(perf.scope, "S") ? "1" : NULL, 2, separator);
    put_field(out, perf.value, 18, separator);
    put_field(out, perf.unit, -5, separator);
    put_field(out, count->event, 0, separator);
    put_field(out, perf.cgroup, 0, separator);
    if (*separator && style->has_spread)
        g_string_append_printf(out, "%.2f%%%s", 100 * count->spread, separator);
    if (*separator)
        g_string_append_printf(out, "%.0f%s%.2f%s%s", count->running_ns, separator, perf.running_percent, separator,
                               separator);
    else if (count->missed)
        g_string_append_printf(out, " (%.2f%%)", perf.running_percent);
    else
        g_string_truncate(out, out->len - 1);
    g_string_append_c(out, '\n');
}

void stat_write_start(GString *out, const struct run_facts *facts)
{
    g_string_append(out, STAT_NOTE);
    put_text(out, "rank", facts->rank); /* first, where it is looked for */
    put_number(out, "format", 0, STAT_FORMAT);
    put_text(out, "recorder", facts->recorder);
    put_text(out, "command", facts->command);
    put_text(out, "host", facts->host);
    put_text(out, "kernel", facts->kernel_release);
    put_text(out, "architecture", facts->architecture);
    put_text(out, "cpu_model", facts->cpu_model);
    g_string_append(out, "}\n");
}

void stat_write_machine(GString *out, const struct counters *machine)
{
    g_string_append(out, STAT_NOTE);
    put_text(out, "cpu_id", machine->cpu_id);
    put_number(out, "pmu", 0, !machine->has_no_pmu);
    put_number(out, "slots", 0, machine->slots);
    put_number(out, "smt", 0, machine->has_smt);
    put_number(out, "whole_cpus", 0, machine->takes_whole_cpus);
    put_number(out, "installed_memory", 0, machine->installed_memory);
    g_string_append(out, "}\n");
}

void stat_write_caveat(GString *out, const struct caveat *caveat)
{
    g_string_append(out, STAT_NOTE);
    put_text(out, "caveat", caveat->id);
    put_text(out, "message", caveat->message);
    put_text(out, "cause", caveat->cause);
    put_text(out, "cure", caveat->cure);
    g_string_append(out, "}\n");
}

void stat_write_end(GString *out, const struct run_facts *facts, uint64_t runs)
{
    g_string_append(out, STAT_NOTE);
    put_number(out, "runs", 0, (double)runs);
    if (facts->has_exit_status)
        put_number(out, "exit_status", 0, facts->exit_status);
    g_string_append(out, "}\n");
}
