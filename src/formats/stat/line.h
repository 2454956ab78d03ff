/* One line of perf stat's output, in any of its three forms. The parsers cut up `text`, and point into it. */
#pragma once

#include "model/counters.h"

struct stat_line {
    struct count count; /* with no scope or unit if the line has none */
    const char *cgroup;
    bool is_of_cpus; /* its scope is a CPU or a set of them */
    bool has_time, has_running_share;
    bool is_damaged; /* it is a count in all but its value */
    uint64_t time_ns;
    char cpu_scope[24];
};

/* Each is false for a line that holds no count. */
bool stat_parse_human(char *text, struct stat_line *line);
bool stat_parse_separated(char *text, char separator, struct stat_line *line);
bool stat_parse_json(char *text, struct stat_line *line);

/* Takes the next `"key" : value` of a flat object, unescaped in place. It does not insist on valid JSON, because perf
 * writes decimal commas and forgets separating ones. */
bool json_next_pair(char **text, char **key, char **value);

/* Splits in place, honouring a spreadsheet's quotes. Returns the number of fields, each trimmed. */
size_t split_fields(char *text, char separator, char **fields, size_t capacity);

/* A number with any locale's separators. A last one with three digits after it groups thousands, unless the number is
 * known to be `ungrouped`: perf never prints a count with three decimals. */
bool parse_local_number(const char *text, bool is_ungrouped, double *number);
