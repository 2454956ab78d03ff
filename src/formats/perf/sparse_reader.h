/* Reads records with system calls, but for the parts of stack copies that nobody will look at. */
#pragma once

#include "base/buffer.h"
#include "formats/perf/file.h"

enum {
    LEAST_SPARSE_BYTES = 4096, /* a shorter sample is read whole */
};

/* Set the first three, and zero the rest. */
struct sparse_reader {
    const struct perf_file *file;
    int fd;
    bool skips_stacks; /* none is needed, unless a sample has no address of its own */

    uint8_t *window; /* laid out as the file is from `window_start`; what was skipped holds stale bytes */
    uint64_t window_start;
    uint64_t next, read_end; /* nothing between these was skipped */
    size_t step;
    uint64_t probed_end;
    bool is_cached;
};

struct gap {
    uint64_t offset; /* in the file */
    uint32_t place, size;
};

struct sparse_records {
    byte_buffer bytes;
    VEC(struct gap) gaps; /* the bulk of the copies, not read yet */
};

/* Appends the record at `offset`, with its copy cut down to what is needed, and returns its size in the file.
 * 0 for damage, and for the tool's own records except the end of a round. */
size_t sparse_reader_append(struct sparse_reader *reader, uint64_t offset, struct sparse_records *out);

/* Where a long sample seems to start, soon after `offset`; 0 if none does. A stack's contents can look like one. */
uint64_t sparse_reader_guess(struct sparse_reader *reader, uint64_t offset);

/* Any thread may do this. As with a mapping, what the file has lost meanwhile reads as zeros. */
void sparse_records_fill_gaps(struct sparse_records *records, int fd);

void sparse_records_clear(struct sparse_records *records);

void sparse_reader_clear(struct sparse_reader *reader);
