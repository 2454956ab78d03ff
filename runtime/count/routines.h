/* The labels of routines.S. Those named routine_* run from their copy in the code cache: see cache_routine(). */
#pragma once

#include "thread.h"

extern const char routines_begin[], routines_end[];

/* Called on the runtime's stack, with a link pushed. It saves the registers, calls gate_handle(), and leaves the
 * program's stack pointer in the link's place. */
extern const char routine_gate[];
extern const char routine_gate_tail[];     /* from here on it has looked for a held signal */
extern const char routine_leave[];         /* back to the program's stack, and on to `next` */
extern const char routine_exit[];          /* jumped to on the program's stack, with `exit_link` set */
extern const char routine_resume[];        /* on to the program's address in `target`; its state is whole here */
extern const char routine_indirect_exit[]; /* routine_exit, with the target in RCX and the program's RCX in `spill` */
extern const char routine_slow[];          /* room for the way from a fast path to routine_exit */
extern const char routine_signal_stop[];   /* after a trap that stands for the jump to `next` */
extern const char routine_plain_return[];
extern const char routine_simulate_fetch[], routine_simulate_data[];

/* In the runtime's image. */
extern const char guest_copy_access[], guest_copy_end[];
extern const char syscall_window_begin[], syscall_window_last[], syscall_not_started[];

void gate_handle(struct registers *registers);
_Noreturn void enter_guest(struct registers *registers);

/* Makes a system call for the program, or returns SYSCALL_NOT_STARTED if a signal must be handled first. */
long guest_syscall(long number, const uint64_t arguments[6]);

/* clone() or clone3(), whose child calls clone_child_main() on the stack that the arguments give it. */
long clone_on_stack(long number, const uint64_t arguments[5], struct thread *child);
_Noreturn void clone_child_main(struct thread *thread);

/* Clears `*is_in_use` once the stack is no longer needed. */
_Noreturn void exit_thread(int *is_in_use, long status);

_Noreturn void return_from_signal(const void *context);
void signal_restorer(void);
_Noreturn void runtime_main(uint64_t *stack);
