#include "formats/sunway/lwpf_columns.h"

void lwpf_name_columns(struct sunway_log *log, struct reading *reading, unsigned log_number)
{
    char **given = log->options->lwpf_events;
    const struct sunway_selector *selectors[HL_SW_COUNTERS];
    bool is_named =
        given && log_number < g_strv_length(given) && sunway_parse_selection(given[log_number], selectors, NULL);
    reading->columns[0].event = SUNWAY_CYCLES;
    /* Another log's pcr0 may be another event. */
    for (unsigned counter = 0; counter < HL_SW_COUNTERS; counter++)
        reading->columns[counter + 1].event = is_named     ? selectors[counter]->event
                                              : log_number ? log_text(log, "pcr%u#%u", counter, log_number + 1)
                                                           : log_text(log, "pcr%u", counter);
    if (!is_named)
        run_add_caveat(log->run,
                       (struct caveat){"sunway_unnamed_events",
                                       log_text(log, "%s does not say what it counted", log->input->name),
                                       "the first lwpf prints no names of events",
                                       "give --lwpf-events PCR0,PCR1,PCR2 for each such log, in their order"});
}

/* lwpf3 has the cycle counter after the other three. */
static const char *event_titled(unsigned counter, const char *title)
{
    if (counter == HL_SW_COUNTERS)
        return sunway_names_cycles(title) ? SUNWAY_CYCLES : NULL;
    const struct sunway_selector *selector = sunway_selector_named(counter, title);
    return selector ? selector->event : NULL;
}

void lwpf2_name_columns(struct reading *reading, const char *const *titles)
{
    reading->columns[0].event = SUNWAY_CYCLES;
    for (unsigned i = 1; i < reading->column_count; i++) {
        const char *event = event_titled(i - 1, titles[i]);
        reading->columns[i].event = event ? event : titles[i];
    }
}

/* Whether the titles are those of the counters in `enabled`, which has a bit for each. */
static bool fits_counters(const char *const *titles, unsigned count, unsigned enabled, const char **events)
{
    if ((unsigned)__builtin_popcount(enabled) != count)
        return false;
    for (unsigned i = 0; i < count; i++, enabled &= enabled - 1)
        if (!(events[i] = event_titled((unsigned)__builtin_ctz(enabled), titles[i])))
            return false;
    return true;
}

static void name_later_chips_columns(struct sunway_log *log, struct reading *reading, const char *const *titles)
{
    const char *earlier[MOST_COLUMNS + 1] = {0};
    for (unsigned i = 0; i < reading->column_count; i++) {
        reading->columns[i].event = sunway_names_cycles(titles[i])        ? SUNWAY_CYCLES
                                    : g_strv_contains(earlier, titles[i]) ? log_text(log, "%s#%u", titles[i], i + 1)
                                                                          : titles[i];
        earlier[i] = titles[i];
    }
}

/* The report has only the counters that were enabled, in order, and does not say which they are. */
void lwpf3_name_columns(struct sunway_log *log, struct reading *reading, const char *const *titles)
{
    reading->is_of_later_chip = true;
    for (unsigned enabled = 1; enabled < 1U << HL_SW_VALUES; enabled++) {
        const char *events[MOST_COLUMNS];
        if (!fits_counters(titles, reading->column_count, enabled, events))
            continue;
        for (unsigned i = 0; i < reading->column_count; i++) {
            struct reading_column *column = &reading->columns[i];
            bool is_ambiguous = !reading->is_of_later_chip && strcmp(column->event, events[i]) != 0;
            column->event = is_ambiguous ? titles[i] : events[i];
            if (is_ambiguous)
                run_add_caveat(log->run,
                               (struct caveat){"sunway_unnamed_events",
                                               log_text(log, "%s is left out of the metrics", titles[i]),
                                               "two counters mean different things by it, and the report fits both",
                                               "enable all the counters"});
        }
        reading->is_of_later_chip = false;
    }
    if (reading->is_of_later_chip)
        name_later_chips_columns(log, reading, titles);
}
