/* Writes to /proc/self/mem, which change code without any change to its mapping. */
#pragma once

#include "system.h"

void own_memory_note_open(long number, const uint64_t arguments[6]); /* of any system call */
long own_memory_write_syscall(long number, const uint64_t arguments[6]);
