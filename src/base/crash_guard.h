/* Survives a library that crashes on bad input. Only for code that holds no lock meanwhile; its memory may leak. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* False if the call ended in SIGSEGV or SIGFPE. It makes no system call. */
bool crash_guard_call(void (*call)(void *context), void *context);

/* Zeros that end at a page which cannot be read, so that an overrun crashes rather than shows other memory. */
void *crash_guard_allocate(size_t size);
void crash_guard_free(void *memory, size_t size); /* accepts NULL */
