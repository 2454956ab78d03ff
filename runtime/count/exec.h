/* execve(): the process executes a fresh copy of the runtime, which loads the new program. */
#pragma once

#include "thread.h"

long exec_syscall(struct thread *thread, const uint64_t given[6]); /* those of execveat() */

/* The command that hotlens was given, which is never run uncounted. */
_Noreturn void exec_first_program(struct thread *thread, char **argv, char **envp);
