/* Writes counts as perf stat does. What perf's forms have no place for goes in notes, which are comments to others. */
#pragma once

#include "model/run.h"

#define STAT_NOTE "# hotlens {"

enum {
    STAT_FORMAT = 1 /* readers skip keys that they do not know, so it changes only if a key changes its meaning */
};

struct stat_style {
    const char *separator; /* as perf's -x; NULL for JSON, and "" for people */
    bool has_spread;
};

/* `time_ns` is the end of the count's interval, or 0 if it has none. */
void stat_write_count(GString *out, const struct stat_style *style, const struct count *count, uint64_t time_ns);

void stat_write_start(GString *out, const struct run_facts *facts);
void stat_write_machine(GString *out, const struct counters *machine);
void stat_write_caveat(GString *out, const struct caveat *caveat);
void stat_write_end(GString *out, const struct run_facts *facts, uint64_t runs);
