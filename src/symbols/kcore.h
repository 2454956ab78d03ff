/* The running kernel's code as it is now, with its patches and modules. Only administrators may read it. */
#pragma once

#include <glib.h>
#include <stdint.h>

GBytes *kcore_read(uint64_t address, size_t size, unsigned *elf_machine, GError **error);
