/* Names for generated code, from perf-PID.map and jitdump files. */
#pragma once

#include "symbols/symbolizer.h"

struct jit_source {
    pid_t pid;
    const char *jitdump_path; /* the jit-PID.dump that the process mapped, or NULL */
    uint64_t started_real_ns; /* CLOCK_REALTIME of its fork or exec, or 0; a file older than that is another's */
    bool is_superseded;       /* a later program had the same pid, and so has written over the files */
};

/* While recording: notes how to reach the files of a process in a container, which has another /tmp and another pid,
 * so that they can still be read after it has gone. Cheap for other processes. */
void jit_remember_live(const struct jit_source *source);

/* Whether a running process is a JVM that was told to give each compiled method a frame pointer. */
bool jit_keeps_frame_pointers(pid_t pid);

/* A runtime reuses addresses, so the name of one depends on when it was sampled. */
struct jit_symbols;

/* NULL if the process left neither file. */
struct jit_symbols *jit_symbols_load(const struct jit_source *source, const struct symbol_search *search);

/* As symbolizer_lookup(), for an address of the process. `monotonic_ns` is on CLOCK_MONOTONIC, or 0 if unknown. */
bool jit_symbols_lookup(struct jit_symbols *symbols, uint64_t address, uint64_t monotonic_ns,
                        struct symbol_answer *answer);

void jit_symbols_free(struct jit_symbols *symbols); /* accepts NULL */
