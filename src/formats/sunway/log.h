/* What the parsers of each tool's reports share. */
#pragma once

#include "formats/read.h"
#include "pmu/sunway.h"

enum {
    MOST_COLUMNS = 9 /* the cycles, and the eight counters of later chips */
};

struct reading_column {
    const char *event;
    double total, least, most; /* over the cores */
    double rounding; /* the most by which a printed value may be off, as a share of it; infinite if it is all */
    double cores[HL_SW_CORES];
};

/* What one report says of one region. The strings are in the log's pool. */
struct reading {
    const char *unit, *region;
    bool is_of_later_chip;
    bool prints_32_bits;
    double calls;        /* NAN if the tool does not count them */
    unsigned core_count; /* that have come so far; 0 in a summary */
    unsigned column_count;
    struct reading_column columns[MOST_COLUMNS];
};

struct sunway_log {
    struct run *run;
    const struct input *input;
    const struct read_options *options;
    struct string_pool strings;
    size_t line;
    size_t readings;
    size_t first_damaged_line, first_impossible_line; /* 0 if there is none */
};

const char *log_text(struct sunway_log *log, const char *format, ...) G_GNUC_PRINTF(2, 3);
void log_note_damage(struct sunway_log *log);

/* Adds a summary to the run. */
void log_add_reading(struct sunway_log *log, const struct reading *reading);

/* Takes a value for each column. Cores come in order, and the last adds the reading to the run. */
void log_add_core(struct sunway_log *log, struct reading *reading, unsigned core, const double *values);

/* Notes damage if cores are still to come, and starts afresh. */
void log_end_cores(struct sunway_log *log, struct reading *reading);
