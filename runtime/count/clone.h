/* New threads and processes, and the end of a thread. */
#pragma once

#include "thread.h"

/* For fork(), vfork() and clone(). A child that shares memory counts as a thread until it execs. */
long clone_syscall(struct thread *thread, struct registers *registers, long number, const uint64_t arguments[6],
                   uint64_t next_address);

long exit_syscall(struct thread *thread, long status); /* returns only if a signal comes first */
