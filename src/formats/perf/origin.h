/* Where a recording came from, which decides whose binaries and symbols may be believed. */
#pragma once

#include "formats/perf/facts.h"
#include "formats/read.h"

/* Tells `modules` the recorded machine, kernel, clock and build ids. */
void origin_describe(struct module_set *modules, const struct perf_file *file, const struct recording_facts *facts,
                     const struct input *input);

/* One entry of the build-id feature, which the pipe form has as a record. */
void origin_take_build_id(struct module_set *modules, uint16_t misc, struct cursor body);

/* The body of a PERF_RECORD_KSYMBOL. */
void origin_take_kernel_program(struct module_set *modules, struct cursor body);

enum unwind_arch origin_arch(const struct perf_file *file, const struct recording_facts *facts);
