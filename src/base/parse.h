/* Quantities as users write them. Each failure is an ERROR_USAGE that shows the accepted form. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

typedef VEC(uint32_t) number_list;

bool parse_duration(const char *text, uint64_t *duration_ns,
                    GError **error);                                      /* "1.5s", "200ms", "2m"; bare is seconds */
bool parse_count(const char *text, uint64_t *count, GError **error);      /* "4000", "4k", "10M" */
bool parse_cpu_list(const char *text, number_list *cpus, GError **error); /* "0,2-5"; appends */

/* One part of such a list, "3" or "2-5", which it strips of spaces. The caller words the error. */
bool parse_range(char *text, uint32_t most, guint64 *first, guint64 *last);

bool number_list_has(const number_list *list, uint32_t number);
