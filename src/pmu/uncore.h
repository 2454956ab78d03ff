/* Memory controllers and L3 slices, as data/uncore.txt describes them. */
#pragma once

#include "pmu/host.h"

/* A group in perf's syntax for each such PMU of the host. */
char **uncore_groups(struct pmu_host *host);

/* The usual name of an event that a file spells `text`, a name or terms, on `pmu`; NULL if it is not in the table.
 * If the file names no PMU, `*pmu` is NULL and becomes the usual one. The caller frees both. */
char *uncore_event_name(const struct data_table *uncore, char **pmu, const char *text);
