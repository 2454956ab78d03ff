/* Writes speedscope's JSON: a profile for each event and thread, and one for each track of zones. */
#pragma once

#include "model/run.h"

#include <stdio.h>

/* The profile must be named and keep its threads apart. Samples are in time order if they were logged, and zones are
 * written if the tracks were kept. The caller checks the stream for errors. */
void speedscope_write(struct run *run, FILE *out);
