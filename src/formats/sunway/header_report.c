#include "formats/sunway/header_report.h"

#include <inttypes.h>

struct header_line {
    unsigned rank, core, codes[HL_SW_COUNTERS];
    uint64_t calls, mistakes, values[HL_SW_VALUES];
    const char *region;
};

static bool parse_line(char *text, struct header_line *line)
{
    int name_start = 0;
    sscanf(text,
           HEADER_REPORT_MARK "1 rank=%u core=%u select=%x,%x,%x calls=%" SCNu64 " mistakes=%" SCNu64 " cycles=%" SCNu64
                              " counts=%" SCNu64 ",%" SCNu64 ",%" SCNu64 " region=\"%n",
           &line->rank, &line->core, &line->codes[0], &line->codes[1], &line->codes[2], &line->calls, &line->mistakes,
           &line->values[0], &line->values[1], &line->values[2], &line->values[3], &name_start);
    char *name_end = name_start ? strrchr(text + name_start, '"') : NULL;
    if (!name_end)
        return false;
    *name_end = '\0';
    line->region = text + name_start;
    return true;
}

static struct reading *start_reading(struct sunway_log *log, const struct header_line *line)
{
    struct reading *reading = g_new(struct reading, 1);
    *reading =
        (struct reading){.region = string_pool_intern(&log->strings, line->region), .column_count = HL_SW_VALUES};
    reading->columns[0].event = SUNWAY_CYCLES;
    for (unsigned counter = 0; counter < HL_SW_COUNTERS; counter++) {
        const struct sunway_selector *selector = sunway_selector_with_code(counter, line->codes[counter]);
        reading->columns[counter + 1].event =
            selector ? selector->event : log_text(log, "PC%u_0x%02x", counter, line->codes[counter]);
    }
    return reading;
}

bool header_parser_take(struct header_parser *parser, struct sunway_log *log, char *line)
{
    char *text = strstr(line, HEADER_REPORT_MARK);
    if (!text || !g_ascii_isdigit(text[strlen(HEADER_REPORT_MARK)]))
        return false;
    struct header_line parsed;
    if (!parse_line(text, &parsed)) {
        log_note_damage(log);
        return true;
    }
    if (!parser->unfinished)
        parser->unfinished = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *key = g_strdup_printf("%u %x %x %x %s", parsed.rank, parsed.codes[0], parsed.codes[1],
                                           parsed.codes[2], parsed.region);
    struct reading *reading = g_hash_table_lookup(parser->unfinished, key);
    if (!reading)
        g_hash_table_insert(parser->unfinished, g_strdup(key), reading = start_reading(log, &parsed));

    double values[HL_SW_VALUES];
    for (size_t i = 0; i < HL_SW_VALUES; i++)
        values[i] = (double)parsed.values[i];
    reading->calls = (parsed.core ? reading->calls : 0) + (double)parsed.calls;
    log_add_core(log, reading, parsed.core, values);
    if (!reading->core_count)
        g_hash_table_remove(parser->unfinished, key);
    if (parsed.mistakes)
        run_add_caveat(log->run, (struct caveat){"sunway_unpaired", "Some calls of regions were not counted",
                                                 "a start had no stop, a stop had no start, or a region did not exist",
                                                 "pair each hl_sw_start() with an hl_sw_stop()"});
    return true;
}

void header_parser_finish(struct header_parser *parser, struct sunway_log *log)
{
    if (parser->unfinished && g_hash_table_size(parser->unfinished))
        log_note_damage(log);
    g_clear_pointer(&parser->unfinished, g_hash_table_unref);
}
