/* Counting through perf_event_open. An event that does not open is reported, and the others still count. */
#pragma once

#include "capture/child.h"
#include "capture/count_choice.h"
#include "capture/own_counts.h"

struct counting;

struct counting *counting_new(const struct stat_plan *plan, GError **error); /* borrows the plan */
void counting_free(struct counting *counting);                               /* accepts NULL */

/* For each run: open, start, read at each interval, stop, read and close. `child` is NULL if there is no command. */
bool counting_open(struct counting *counting, const struct child *child, GError **error);
void counting_start(struct counting *counting);
void counting_stop(struct counting *counting);
void counting_close(struct counting *counting);

/* Appends the counts since the previous call, in the same order each time. Their strings last as long as `counting`.
 * Returns how many were asked for; the wall time and the command's usage follow those. */
size_t counting_read(struct counting *counting, count_list *counts);

/* Appends notes, as formats/stat writes them, on what was not counted. */
void counting_write_notes(struct counting *counting, GString *out);
