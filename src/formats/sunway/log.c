#include "formats/sunway/log.h"

#include <math.h>

const char *log_text(struct sunway_log *log, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return string_pool_intern(&log->strings, text);
}

void log_note_damage(struct sunway_log *log)
{
    if (!log->first_damaged_line)
        log->first_damaged_line = log->line;
}

/* No core can count this much in years, but a selector that a missing stop has left in the total does. */
static bool is_impossible(const struct reading_column *column)
{
    double mean = column->total / HL_SW_CORES;
    return column->least < 0 || column->most >= (double)HL_SW_COUNT_MASK / 2 || column->least > mean ||
           mean > column->most;
}

/* Every rate needs the cycles. An event may be asked for without its counter. */
static bool is_wanted(const struct sample_filter *filter, const char *event)
{
    const char *title = g_str_has_prefix(event, "PC") ? strchr(event, '_') : NULL;
    return strcmp(event, SUNWAY_CYCLES) == 0 || filter_takes_event(filter, event) ||
           (title && filter_takes_event(filter, title + 1));
}

static void add_column(struct regions *regions, struct region_pass *pass, const struct reading_column *column)
{
    /* A mean below 1 is printed as 0. */
    double total = MAX(column->total, column->most);
    regions_add(regions, pass, SCOPE_ALL_CORES, column->event, total);
    regions_add(regions, pass, SCOPE_LEAST_CORE, column->event, column->least);
    regions_add(regions, pass, SCOPE_MOST_CORE, column->event, column->most);
    for (unsigned core = 0; pass->has_cores && core < HL_SW_CORES; core++)
        regions_add(regions, pass, core_scope(core).name, column->event, column->cores[core]);
    pass->rounding = MAX(pass->rounding, column->rounding);
    pass->may_be_wrapped &= column->most <= INT32_MAX;
    if (strcmp(column->event, SUNWAY_CYCLES) == 0) {
        pass->least_cycles = fmin(pass->least_cycles, total);
        pass->most_cycles = fmax(pass->most_cycles, total);
    }
}

void log_add_reading(struct sunway_log *log, const struct reading *reading)
{
    struct regions *regions = &log->run->regions;
    struct counted_region *region = regions_intern(regions, reading->unit, reading->region);
    region->is_of_later_chip |= reading->is_of_later_chip;
    log->readings++;

    const char *events[MOST_COLUMNS + 1] = {0};
    const struct reading_column *columns[MOST_COLUMNS];
    size_t count = 0;
    for (const struct reading_column *column = reading->columns; column < reading->columns + reading->column_count;
         column++) {
        if (is_impossible(column)) {
            log->first_impossible_line = log->first_impossible_line ? log->first_impossible_line : log->line;
            return;
        }
        if (is_wanted(&log->options->filter, column->event) && column->rounding < INFINITY &&
            !g_strv_contains(events, column->event)) {
            events[count] = column->event;
            columns[count++] = column;
        }
    }
    struct region_pass *pass = regions_intern_pass(regions, region, (char **)events, reading->core_count > 0);
    if (!pass->reports++)
        pass->may_be_wrapped = reading->prints_32_bits;
    pass->calls += reading->calls;
    for (size_t i = 0; i < count; i++)
        add_column(regions, pass, columns[i]);
}

void log_end_cores(struct sunway_log *log, struct reading *reading)
{
    if (reading->core_count)
        log_note_damage(log);
    reading->core_count = 0;
}

void log_add_core(struct sunway_log *log, struct reading *reading, unsigned core, const double *values)
{
    if (core != reading->core_count) {
        log_note_damage(log);
        reading->core_count = 0;
        if (core)
            return;
    }
    for (unsigned i = 0; i < reading->column_count; i++) {
        struct reading_column *column = &reading->columns[i];
        column->cores[core] = values[i];
        column->total = core ? column->total + values[i] : values[i];
        column->least = core ? MIN(column->least, values[i]) : values[i];
        column->most = core ? MAX(column->most, values[i]) : values[i];
        column->rounding = 0;
    }
    if (++reading->core_count == HL_SW_CORES) {
        log_add_reading(log, reading);
        reading->core_count = 0;
    }
}
