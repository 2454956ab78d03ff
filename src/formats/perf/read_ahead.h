/* Reads the records of a file that is mostly stack copies, but for the parts of those that nobody will look at.
 * Mapping its pages and giving them back would be most of the work. A thread keeps a few megabytes ahead. */
#pragma once

#include "formats/perf/file.h"
#include "formats/read.h"

struct read_ahead;

/* NULL if the file is better read through its mapping. Of a copy, only what the kernel filled is read or, with
 * `skips_stacks`, nothing unless the sample has no address of its own. */
struct read_ahead *read_ahead_new(const struct perf_file *file, const struct input *input, bool skips_stacks);
void read_ahead_free(struct read_ahead *ahead);

/* The record at `offset`, until the next call, and its `size` in the file. Each call goes on from the one before.
 * NULL for damage and for the tool's own records, except the end of a round. Until the next call the thread then
 * stands still, so the file's events may change, and that call may be for any later offset. */
const uint8_t *read_ahead_next(struct read_ahead *ahead, uint64_t offset, size_t *size);

/* A record that has been passed, until the next call of either function. NULL if it can no longer be read. */
const uint8_t *read_ahead_again(struct read_ahead *ahead, uint64_t offset);
