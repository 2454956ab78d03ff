/* The program's view of sigaction() and sigaltstack(), behind which the kernel has the runtime's own. */
#pragma once

#include "thread.h"

#define SA_HAS_RESTORER 0x04000000
#define SS_DISARMS (1U << 31) /* SS_AUTODISARM */

void signal_actions_start(struct task_group *group); /* takes over what the process inherited */
void signal_action_set(struct task_group *group, int number, struct signal_action action);
long signal_action_syscall(struct thread *thread, const uint64_t arguments[6]);

/* An ignored signal stays so across exec, but the kernel must know of it. */
void signal_actions_around_exec(struct task_group *group, bool is_before);

bool is_on_altstack(const struct thread *thread, uint64_t stack_pointer);
stack_t altstack_as_seen_from(const struct thread *thread, uint64_t stack_pointer);
long altstack_set(struct thread *thread, stack_t stack, uint64_t stack_pointer);
long altstack_syscall(struct thread *thread, const uint64_t arguments[6], uint64_t stack_pointer);
