/* Files from the debuginfod servers that DEBUGINFOD_URLS names. Any thread may call it. */
#pragma once

#include "symbols/elf_image.h"

enum debuginfod_file {
    DEBUGINFOD_EXECUTABLE,
    DEBUGINFOD_DEBUGINFO,
};

/* NULL if no server is configured, none has the file, or they take too long. */
struct elf_image *debuginfod_fetch(const struct build_id *id, enum debuginfod_file file);
