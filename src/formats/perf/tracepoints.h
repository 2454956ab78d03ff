/* The tracing data: the kernel's description of each tracepoint, which gives its name and how to print its fields. */
#pragma once

#include "formats/perf/file.h"
#include "model/module.h"

struct tracepoints;

/* Borrows both, and reads nothing until it is asked. */
struct tracepoints *tracepoints_new(struct perf_file *file, struct module_set *modules);
void tracepoints_free(struct tracepoints *tracepoints);

/* "system:name", to be freed; NULL if the file does not describe it. */
char *tracepoints_name(struct tracepoints *tracepoints, uint64_t id);

/* A sample's raw data as perf prints it, or NULL. The text lasts for the next 2 * SAMPLE_BATCH_SIZE calls. */
const char *tracepoints_text(struct tracepoints *tracepoints, const uint8_t *raw, size_t size);
