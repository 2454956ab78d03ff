/* Maps ELF files as the kernel's exec does: the program, its interpreter, and the decoder's library. */
#pragma once

#include "system.h"

#include <elf.h>

enum {
    MAX_SEGMENTS = 64
};

struct elf_file {
    int fd;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    uint64_t bias; /* once it is mapped */
};

bool elf_read(struct elf_file *file, int fd); /* false unless it is a 64-bit x86 program or library */
const Elf64_Phdr *elf_segment(const struct elf_file *file, uint32_t type);
bool elf_interpreter(const struct elf_file *file, char path[LAUNCH_PATH_BYTES]); /* false if it has none */

/* With `is_guest`, its code becomes known as regions, which needs the lock. */
void elf_map(struct elf_file *file, bool is_guest);
uint64_t elf_segments_address(const struct elf_file *file);
