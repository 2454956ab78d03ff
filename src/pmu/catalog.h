/* Every event that a machine or a CPU model has, for listing, and for the nearest name to a misspelt one. */
#pragma once

#include "pmu/host.h"

#define TOOL_EVENTS "duration_time user_time system_time"
#define NO_PMU_CAUSE "this machine has no hardware counters, as is usual in virtual machines"
#define NO_PMU_CURE "hotlens count gives exact instruction counts without them"

struct catalog_entry {
    const char *name;
    const char *aliases; /* between spaces, or NULL */
    const char *source;  /* "software", "hardware", "cache", "tracepoint", a PMU or a model */
    const char *encoding;
    const char *meaning; /* NULL if unknown, like the encoding */
};

struct catalog {
    VEC(struct catalog_entry) entries;
    GStringChunk *strings;
};

/* Only a whole one has the thousands of tracepoints and of libpfm4's names. */
struct catalog *catalog_of_host(struct pmu_host *host, bool is_whole);
struct catalog *catalog_of_model(const struct cpu_model *model, bool is_whole);
void catalog_free(struct catalog *catalog);

typedef struct catalog event_catalog;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(event_catalog, catalog_free)

char *catalog_owner_of(const char *name);                        /* the hardware that has such an event, or NULL */
char *catalog_nearest(struct pmu_host *host, const char *name);  /* NULL if none is near */
char *catalog_nearest_word(const char *words, const char *name); /* likewise, of `words` between spaces */

/* What to tell someone who wrote a term or a PMU that does not exist. */
char *catalog_hint_for_term(const struct pmu *pmu, const char *term);
char *catalog_hint_for_pmu(struct pmu_host *host, const char *name);
