/* Which samples a report is about. A zeroed filter takes them all. */
#pragma once

#include "base/parse.h"

#include <sys/types.h>

/* The lists end with NULL. Processes and threads are given by name or by number. */
struct sample_filter {
    char **events;
    char **processes;
    char **threads;
    char **modules;
    number_list cpus;
    number_list rank_ranges; /* the first and the last of each */
    uint64_t from_ns;        /* from the start of the recording */
    uint64_t until_ns;       /* 0 for its end */
};

void filter_clear(struct sample_filter *filter);
bool filter_narrows_run(const struct sample_filter *filter); /* by anything but the event and the rank */

/* "cycles" takes "cycles:u" and "cpu_core/cycles/" too. */
bool filter_takes_event(const struct sample_filter *filter, const char *name);
bool filter_takes_thread(const struct sample_filter *filter, pid_t pid, const char *process, pid_t tid,
                         const char *thread);
bool filter_takes_rank(const struct sample_filter *filter, uint32_t rank);
bool filter_takes_module(const struct sample_filter *filter, const char *name, const char *path);

static inline bool filter_takes_moment(const struct sample_filter *filter, uint64_t elapsed_ns, uint32_t cpu)
{
    return elapsed_ns >= filter->from_ns && (!filter->until_ns || elapsed_ns < filter->until_ns) &&
           (!filter->cpus.count || number_list_has(&filter->cpus, cpu));
}
