/* Answers the stops and deaths of traced threads. */
#pragma once

#include "capture/ptrace/tracer.h"

#define ANY_THREAD 0

/* Handles one event, without blocking. False if there was none. */
bool events_handle_next(struct tracer *tracer, pid_t tid);
