/* The system calls that a ptrace stop cuts short and the kernel does not restart, and how to finish each. */
#pragma once

#include "capture/ptrace/tracee.h"

enum remedy_kind {
    REMEDY_NONE,
    REMEDY_RESTART,  /* it failed with EINTR */
    REMEDY_CONTINUE, /* it moved a part of its bytes */
};

#define UNKNOWN_TIMEOUT UINT64_MAX /* a socket's, which cannot be read from outside */

struct remedy {
    enum remedy_kind kind;
    struct system_call call; /* the one to make next */
    uint64_t timeout_ns;     /* of a restart; 0 for none */
    int64_t timeout_result;
    bool needs_tracer; /* if its result reached the program uncorrected, bytes would be repeated or lost */
};

/* A test that costs nothing, and does not look at the first argument. */
bool cut_call_is_possible(const struct system_call *call);

struct remedy cut_call_remedy(pid_t tid, const struct system_call *call);

/* Whether threads commonly sleep in it. */
bool call_is_a_wait(long number);
