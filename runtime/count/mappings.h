/* The system calls that change where code is. */
#pragma once

#include "system.h"

long mappings_syscall(long number, uint64_t arguments[6]);
