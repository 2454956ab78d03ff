/* Each target gives any bytes to one of our parsers, and uses whatever it made of them. */
#pragma once

#include "symbols/symbolizer.h"

#include <stdio.h>

enum {
    PLACES = 40 /* look-ups in a section or table */
};

/* `name` is a target's, perhaps with "-" and a kind of seed after it. Ends the process if there is no such target.
 * Those that need files make them in the current folder. */
void fuzz_run(const char *name, const void *data, size_t size);

/* libFuzzer's way in. FUZZ_TARGET names the target. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); // NOLINT(readability-identifier-naming)

void fuzz_recording(GBytes *bytes, FILE *out);
void fuzz_tracepoints(GBytes *bytes, FILE *out);
void fuzz_copies(GBytes *bytes, FILE *out);
void fuzz_binary(GBytes *bytes, FILE *out);
void fuzz_package(GBytes *bytes, FILE *out);

const char *save(const char *path, GBytes *bytes); /* returns `path` */

/* Printing makes ASan check every string. */
static inline void print(const char *text, FILE *out)
{
    fputs(text ? text : "", out);
}

void print_answer(const struct symbol_answer *answer, FILE *out);
