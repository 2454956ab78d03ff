/* Runs a user's SQL on a database in memory. It can reach no file. */
#pragma once

#include "formats/sqlite/database.h"

/* The words of `sql` in lower case, among which are the names of all the tables that it uses. */
char **query_words(const char *sql);

/* Fills the tables that the statements read, and adds to `results` a table for each that gives rows. */
bool query_run(struct database *database, const char *sql, struct document *results, GError **error);
