/* The ELF files whose code the counted processes map. Each is opened once, however many map it. */
#pragma once

#include "base/id_map.h"
#include "base/vec.h"
#include "count/engine.h"
#include "count/shared.h"
#include "symbols/symbolizer.h"

#include <sys/stat.h>

/* What a Callgrind file needs to know of an instruction. */
struct instruction_source {
    uint64_t spot;
    const char *file; /* the innermost */
    uint64_t function_start;
    uint32_t line;
    uint16_t alike_bytes; /* from the spot on, so many are known to have this source too */
    bool has_function_name;
};

struct counted_binary {
    char *path;
    struct stat identity;
    struct elf_image *image;
    VEC(struct function_start) functions; /* sorted, the first at offset 0 */
    struct symbolizer *symbolizer;        /* once a name has been asked for */
    VEC(const struct function_start *) stubs;
    unsigned part_count;                    /* of the parts that have had costs in it */
    VEC(struct instruction_source) sources; /* kept from the second part on, since hundreds more may follow */
    struct id_map source_by_spot;
};

struct counted_binaries {
    const struct engine *engine;
    char **toggles;
    VEC(bool) toggle_has_matched;
    VEC(struct counted_binary *) all;
};

/* The binary's index, or NO_ID if the file is not ELF. `fd` stays the caller's; -1 is the vDSO. */
uint32_t binaries_add(struct counted_binaries *binaries, int fd);
void binaries_clear(struct counted_binaries *binaries);

const struct function_start *binary_function_at(const struct counted_binary *binary, uint64_t file_offset);
bool binary_has_stub_at(const struct counted_binary *binary, uint64_t file_offset);
struct symbolizer *binary_symbolizer(struct counted_binary *binary);
