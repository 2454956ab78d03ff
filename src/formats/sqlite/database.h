/* A run as an SQLite database: the tables of its report, and the raw ones that docs/query.md describes. Every table
 * exists from the start, but is empty until it is filled. */
#pragma once

#include "model/document.h"
#include "model/run.h"

#include <stdio.h>

struct database;

/* What must have been kept while reading, for a raw table to have its rows. */
enum raw_need {
    NEEDS_SAMPLES = 1,
    NEEDS_TRACKS = 2,
    NEEDS_THREADS = 4,
};

unsigned database_needs_of(const char *table); /* 0 if it needs nothing, or is no raw table */

/* With no path, it is in memory. The run must be named, and like the report must outlast the database. */
struct database *database_open(const char *path, struct run *run, const struct document *report, GError **error);
void database_close(struct database *database); /* accepts NULL */

typedef struct database run_database;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(run_database, database_close)

/* Does nothing for a table that is filled already, or that is not one of ours. */
bool database_fill(struct database *database, const char *table, GError **error);

struct sqlite3 *database_connection(struct database *database);

/* Writes the file of a database with all its tables filled. The caller checks the stream for errors. */
bool database_export(struct run *run, const struct document *report, FILE *out, GError **error);
