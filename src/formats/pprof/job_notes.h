/* What a pprof file has no field for, in comments that pprof does not show: a job's ranks, and faults of its files. */
#pragma once

#include "model/filter.h"
#include "model/run.h"

GPtrArray *job_notes_of(const struct run *run); /* of strings */

/* Ignores any other comment. Fails for a rank that the run has already. */
bool job_note_take(struct run *run, const char *comment, const struct sample_filter *filter, GError **error);

bool job_note_is_rank(const char *comment);
