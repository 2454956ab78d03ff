#pragma once

/* For a thread that samples: on a busy machine, a late wake-up loses samples or keeps the program stopped. It needs no
 * privilege, and tasks that were started earlier do not inherit it. */
void ask_for_prompt_wakeups(void);

/* For a thread that empties rings: among hundreds of busy threads, a fair share of the CPU is too little for that.
 * Without the privilege it does nothing. Returns the nice value to restore before other tasks could inherit this one.
 */
int priority_raise(void);
void priority_restore(int nice);
