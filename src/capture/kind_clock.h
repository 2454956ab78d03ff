/* A task's time on one kind of a hybrid CPU's cores. The kernel calls an event enabled while its task runs on any kind,
 * so scaling by that would make up counts for the time on the others. */
#pragma once

#include "base/parse.h"

#include <sys/types.h>

struct kind_clock {
    VEC(int) fds; /* one for each CPU; none if the clock could not be opened */
    uint64_t total_ns;
    uint64_t step_ns; /* between the last two readings */
};

/* Returns 0 or an errno. */
int kind_clock_open(struct kind_clock *clock, pid_t pid, const number_list *cpus, bool starts_at_exec);
void kind_clock_close(struct kind_clock *clock);

void kind_clock_control(const struct kind_clock *clock, unsigned long request);
void kind_clock_read(struct kind_clock *clock);

/* The part of an event's enabled time, in the clock's last step, in which it could have run. `clock` may be NULL. */
double kind_clock_limit(const struct kind_clock *clock, double enabled_ns, double running_ns);
