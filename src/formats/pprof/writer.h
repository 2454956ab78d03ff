/* Writes a profile as a gzipped pprof file, with labels for threads and processes, and for ranks and hosts where the
 * processes have them. The profile must be named and keep its threads apart. */
#pragma once

#include "model/run.h"

#include <stdio.h>

/* The caller checks the stream for errors. */
void pprof_write(struct run *run, FILE *out);

/* The same, for a run that is still being read. A flush writes its costs so far and takes them out of it. Both it and
 * the finish fail if the run has gained an event since the first flush. */
struct pprof_stream *pprof_stream_open(struct run *run, FILE *out, bool is_packed);
bool pprof_stream_flush(struct pprof_stream *writer, GError **error);
bool pprof_stream_finish(struct pprof_stream *writer, GError **error);
void pprof_stream_free(struct pprof_stream *writer);
