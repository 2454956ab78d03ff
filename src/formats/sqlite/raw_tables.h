/* The tables that hold a run's own records, and not a report's sums. */
#pragma once

#include "formats/sqlite/rows.h"
#include "model/run.h"

struct raw_source {
    struct run *run;
    const struct document *report;
    uint32_t *stack_ids; /* for each node of the profile, the row of its innermost frame; NULL until needed */
};

struct raw_table {
    const char *name;
    const char *columns; /* as CREATE TABLE takes them */
    unsigned needs;      /* of enum raw_need */
    void (*fill)(struct raw_source *source, struct row_sink *sink);
};

extern const struct raw_table raw_tables[]; /* ends with one that has no name */

extern const char raw_views[];
