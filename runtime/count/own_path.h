/* /proc/self/exe leads to the runtime, but must seem to lead to the program. */
#pragma once

#include "system.h"

void own_path_start(int program_fd);

/* The program's path if the string at `address` names that link, and otherwise `address`. */
uint64_t own_path_substitute(uint64_t address);

long own_path_syscall(long number, uint64_t arguments[6]); /* any call; it knows which take a path */
