/* The DWARF of one ELF file, opened for libdw with its sections unpacked. */
#pragma once

#include "base/cursor.h"
#include "symbols/elf_image.h"

#include <elfutils/libdw.h>

struct dwarf_file {
    Dwarf *dwarf;
    const struct elf_image *image; /* the one given, or `unpacked` */
    struct elf_image *unpacked;
    GThread *storer; /* writes `unpacked` to the store while it is being read */
    struct build_id store_id;
    char *store_kind;
};

/* Borrows `image`. NULL if it has no DWARF that can be read. */
struct dwarf_file *dwarf_file_open(const struct elf_image *image);
struct dwarf_file *dwarf_file_open_frames(const struct elf_image *image); /* just .debug_frame */
void dwarf_file_free(struct dwarf_file *file);                            /* accepts NULL */

/* Empty if there is no such section. */
struct cursor dwarf_file_section(const struct dwarf_file *file, const char *name);
