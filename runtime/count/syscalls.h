/* The program's system calls. Most go straight to the kernel. */
#pragma once

#include "thread.h"

/* False if it did not start, or is to be restarted, because a signal must be delivered first. */
bool syscall_run(struct thread *thread, struct registers *registers, uint64_t next_address);
