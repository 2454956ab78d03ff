#pragma once

/* For a thread that samples: on a busy machine, a late wake-up loses samples or keeps the program stopped. It needs no
 * privilege, and tasks that were started earlier do not inherit it. */
void ask_for_prompt_wakeups(void);
