#include "capture/ptrace/placement.h"

#include "capture/wakeups.h"

#include <stdint.h>
#include <unistd.h>

#define TOLERATED_QUEUEING_NS 2000000 /* in one round */
#define ROUNDS_AFTER_QUEUEING 15

void placement_begin(struct placement *placement)
{
    ask_for_prompt_wakeups();
    *placement = (struct placement){.own = task_files_of(getpid(), gettid())};
    sched_getaffinity(0, sizeof placement->allowed, &placement->allowed);
    placement->current = placement->allowed;
}

void placement_end(struct placement *placement)
{
    task_files_close(&placement->own);
}

/* Stops that we did not ask for, at forks and signals, find us asleep, and a wake-up from another CPU is slow. So is
 * queueing behind other work. */
static bool pays_to_stay_apart(struct placement *placement)
{
    struct task_times times = {0};
    task_read_times(&placement->own, &times);
    bool is_apart = !placement->has_joined && !CPU_EQUAL(&placement->current, &placement->allowed);
    if (is_apart && times.queued_ns - placement->queued_ns > TOLERATED_QUEUEING_NS)
        placement->rounds_to_wait = ROUNDS_AFTER_QUEUEING;
    else if (placement->rounds_to_wait)
        placement->rounds_to_wait--;
    placement->queued_ns = times.queued_ns;
    return !placement->rounds_to_wait && placement->stops < 2 * placement->samples;
}

static bool move(struct placement *placement, const cpu_set_t *wanted)
{
    if (!CPU_EQUAL(wanted, &placement->current) && sched_setaffinity(0, sizeof *wanted, wanted) != 0)
        return false;
    placement->current = *wanted;
    return true;
}

bool placement_join(struct placement *placement, unsigned cpu)
{
    cpu_set_t wanted;
    CPU_ZERO(&wanted);
    CPU_SET(cpu, &wanted);
    placement->has_joined = true;
    return move(placement, &wanted);
}

void placement_end_round(struct placement *placement)
{
    cpu_set_t idle;
    CPU_AND(&idle, &placement->allowed, &placement->busy);
    CPU_XOR(&idle, &placement->allowed, &idle);
    bool stays_apart = pays_to_stay_apart(placement) && CPU_COUNT(&idle);
    if (!placement->has_joined)
        move(placement, stays_apart ? &idle : &placement->allowed);
    CPU_ZERO(&placement->busy);
    placement->samples = placement->stops = 0;
    placement->has_joined = false;
}
