/* Writes any profile in Callgrind's format, with all its threads together. */
#pragma once

#include "model/run.h"

#include <stdio.h>

/* The profile must be named. The caller checks the stream for errors. */
void callgrind_export(struct run *run, FILE *out);
