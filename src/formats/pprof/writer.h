/* Writes a profile as a gzipped pprof file, with labels for threads and processes, and for ranks and hosts where the
 * processes have them. The profile must be named and keep its threads apart. */
#pragma once

#include "model/run.h"

#include <stdio.h>

/* The caller checks the stream for errors. */
void pprof_write(struct run *run, FILE *out);
