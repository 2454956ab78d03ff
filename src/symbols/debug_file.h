/* Finding the files that hold what was stripped from a binary. Each returns NULL if there is none. */
#pragma once

#include "symbols/binary.h"

struct debug_search {
    const char *symfs;         /* or NULL */
    const char *recorded_path; /* of the binary, or NULL */
    bool may_download;
};

bool elf_has_dwarf(const struct elf_image *image);
bool elf_has_symtab(const struct elf_image *image);

/* A file of the same build with DWARF, or else with a symbol table that `image` lacks. */
struct elf_image *debug_file_find(const struct elf_image *image, const struct debug_search *search);

/* The file in which dwz put what `debug_image` shares with others, given its .gnu_debugaltlink. */
struct elf_image *debug_file_find_shared(const struct elf_image *debug_image, const char *name,
                                         const struct build_id *id, const struct debug_search *search);

/* MiniDebugInfo: a compressed file of symbols, in .gnu_debugdata. */
struct elf_image *debug_file_embedded(const struct elf_image *image);

/* Where a distribution installs the debug file of a build, under `root`. */
char *debug_file_path(const char *root, const struct build_id *id);

/* PROGRAM.dwp, unchecked; or NULL. */
struct elf_image *debug_file_find_package(const struct elf_image *debug_image, const struct debug_search *search);
