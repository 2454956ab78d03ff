/* Writes Callgrind format, with instruction addresses and compressed names. docs/count.md has our conventions. */
#pragma once

#include "symbols/build_id.h"

#include <stdio.h>

/* A description, followed by the reason, in a file whose calls have their numbers but no costs. */
#define CALLGRIND_NO_INCLUSIVE "No inclusive costs: "

/* Descriptions of what `export` has written. */
#define CALLGRIND_UNCOUNTED_CALLS "Calls: not counted; their numbers are those of samples"
#define CALLGRIND_OVERLAPPING_CYCLES "Recursion: the costs of the calls around a cycle overlap"

/* A line in the first file of a count that has not ended. */
#define CALLGRIND_UNFINISHED "# unfinished"

struct callgrind_object {
    const char *path;
    struct build_id build_id;
};

struct callgrind_file_header {
    uint32_t pid;
    uint32_t part;
    uint32_t thread; /* 0 if the file holds them all */
    const char *command;
    char *const *descriptions; /* "Trigger: ...", ending with NULL */
    const struct callgrind_object *objects;
    size_t object_count;
    const char *const *events;
    const uint64_t *totals;
    size_t event_count;
};

/* Equal names must be equal pointers, and last until the writer ends. NULL is unknown. */
struct callgrind_position {
    const char *object;
    const char *function_file;
    const char *function;
    const char *file; /* of the line, which differs in inlined code */
    uint32_t line;
    uint64_t address;
};

struct callgrind_writer;

/* Borrows both. The caller checks the stream for errors. */
struct callgrind_writer *callgrind_writer_begin(FILE *out, const struct callgrind_file_header *header);
void callgrind_writer_end(struct callgrind_writer *writer); /* and frees it */

/* The costs are one for each event. */
void callgrind_write_cost(struct callgrind_writer *writer, const struct callgrind_position *at, const uint64_t *costs);
void callgrind_write_call(struct callgrind_writer *writer, const struct callgrind_position *site,
                          const struct callgrind_position *target, uint64_t calls, const uint64_t *inclusive_costs);
