/* The limits by which metrics are judged: data/thresholds.txt, then the user's file. */
#pragma once

#include "analysis/metrics.h"

enum verdict {
    VERDICT_NONE, /* it has no limits, or they do not apply to this run */
    VERDICT_HEALTHY,
    VERDICT_WARNING,
    VERDICT_SEVERE,
};

struct limits {
    bool is_low_bad;
    double warning, severe; /* NaN for none. A value at either is a warning. */
};

/* Fails with ERROR_USAGE, naming the line, for a user's text with a row that is not understood. */
bool thresholds_check(const char *text, GError **error);
/* The rows of data/FILE.txt, then of `users_text`, which may be NULL. */
void thresholds_load(struct data_table *table, const char *file, const char *users_text);

bool thresholds_limits(const struct data_table *table, const char *metric, struct limits *limits);
enum verdict limits_judge(const struct limits *limits, double value);
enum verdict thresholds_judge(const struct data_table *table, struct metrics *metrics, const char *metric,
                              double value);
