/* The reader that leaves out dead parts of stack copies. `recording` gives it no file that is large enough. */
#include "targets.h"

#include "base/file.h"
#include "formats/perf/sparse_reader.h"

static void read_sparsely(const struct perf_file *file, int fd, bool skips_stacks, FILE *out)
{
    struct sparse_reader reader = {file, fd, .skips_stacks = skips_stacks};
    struct sparse_records records = {0};
    uint64_t offset = file->data_start;
    while (offset && offset < file->data_end) {
        size_t size = sparse_reader_append(&reader, offset, &records);
        offset = size ? offset + size : sparse_reader_guess(&reader, offset + RECORD_HEADER_SIZE);
    }
    sparse_records_fill_gaps(&records, fd);
    if (records.bytes.count)
        fwrite(records.bytes.items, 1, records.bytes.count, out);
    sparse_records_clear(&records);
    sparse_reader_clear(&reader);
}

void fuzz_copies(GBytes *bytes, FILE *out)
{
    struct perf_file file;
    perf_file_init(&file, bytes, false);
    if (perf_file_is(bytes) && perf_file_open(&file, NULL) && file.events.longest_copy >= LEAST_SPARSE_BYTES) {
        AUTO_FD int fd = file_open_regular(save("copies.data", bytes), NULL);
        read_sparsely(&file, fd, false, out);
        read_sparsely(&file, fd, true, out);
    }
    perf_file_clear(&file);
}
