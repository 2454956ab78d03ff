/* The socket to hotlens. It has a high number, which the program is kept from closing. If hotlens has gone, messages
 * fail and the program runs on. */
#pragma once

#include "thread.h"

/* For a process that is starting, until its thread is attached; NULL from then on. */
void monitor_use_group(struct task_group *group);

/* Gives a new process a socket of its own. Returns the descriptor of its shared memory, or -1. */
int monitor_introduce(struct task_group *group);

/* Under the lock. `fd` may be -1, and `text` and `answer_fd` NULL. Returns the answer, or 0 if there is none. */
uint64_t monitor_ask(enum message_kind kind, uint64_t value, const char *text, int fd, int *answer_fd);
void monitor_tell(enum message_kind kind, uint64_t value, const char *text);

void monitor_move_socket(struct task_group *group); /* the program wants its number */

/* These end the process, with a message from hotlens. */
_Noreturn void refuse(const char *reason);
_Noreturn void refuse_at(const char *reason, uint64_t address);
_Noreturn void refuse_for_size(void);
