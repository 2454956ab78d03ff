/* The CALLGRIND_* macros of Valgrind's callgrind.h. Any other request gives its default, as it does natively. */
#pragma once

#include "thread.h"

void client_request_run(struct thread *thread, const struct registers *registers);
