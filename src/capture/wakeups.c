#include "capture/wakeups.h"

#include <sched.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SHORTEST_SLICE_NS = 100000 /* that the scheduler grants */
};

void ask_for_prompt_wakeups(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {0}; /* struct sched_attr, whose header clashes with libc's */
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime_ns = SHORTEST_SLICE_NS; /* since Linux 6.12, a task with a shorter slice preempts on waking */
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* On Linux, these concern only the calling thread. */
int priority_raise(void)
{
    int usual = getpriority(PRIO_PROCESS, 0);
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    return usual;
}

void priority_restore(int nice)
{
    setpriority(PRIO_PROCESS, 0, nice);
}
