/* Who runs on each CPU, and what each thread waits for in between. */
#include "model/schedule/replay.h"

static struct sched_stay *stay_of(struct schedule *schedule, uint32_t thread, uint32_t level)
{
    uint32_t *last = &schedule->replay->threads.items[thread].last_stay;
    if (*last == NO_ID || schedule->stays.items[*last].level != level) {
        *last = id_map_intern(&schedule->replay->stay_ids, thread, level, schedule->stays.count);
        if (*last == schedule->stays.count)
            vec_push(&schedule->stays, (struct sched_stay){.thread = thread, .level = level});
    }
    return &schedule->stays.items[*last];
}

static void add_state_slice(struct schedule *schedule, uint32_t thread, enum thread_state state, uint64_t start_ns,
                            uint64_t end_ns)
{
    struct track track = {.kind = TRACK_THREAD_STATE, .cpu = -1, .tid = schedule->threads.items[thread].tid};
    replay_add_slice(schedule->replay, &schedule->replay->threads.items[thread].track, track,
                     (struct slice){start_ns, end_ns, state, 0});
}

static void add_run(struct schedule *schedule, uint32_t number, uint64_t end_ns, uint64_t length_ns)
{
    struct replay *replay = schedule->replay;
    const struct open_cpu *cpu = &replay->cpus.items[number];
    struct sched_thread *thread = &schedule->threads.items[cpu->thread];
    schedule->cpus.items[number].busy_ns += length_ns;
    thread->state_ns[THREAD_RUNNING] += length_ns;
    if (length_ns > thread->longest_run_ns) {
        thread->longest_run_ns = length_ns;
        thread->longest_run_at_ns = MAX(cpu->since_ns, replay->from_ns);
        thread->longest_run_cpu = number;
    }
    uint64_t until_ns = end_ns;
    for (size_t i = cpu->parts.count; i-- > 0;) {
        const struct run_part *part = &cpu->parts.items[i];
        uint64_t part_ns = replay_length(replay, part->since_ns, until_ns);
        until_ns = MIN(until_ns, part->since_ns);
        if (part_ns)
            stay_of(schedule, cpu->thread, part->level)->run_ns += part_ns;
        if (part->is_at_cap)
            schedule->levels.items[part->level].busy_at_cap_ns += part_ns;
    }
    if (replay_keeps_slices(replay)) {
        replay_add_cpu_slice(replay, number, TRACK_CPU_RUNS, (struct slice){cpu->since_ns, end_ns, cpu->thread, 0});
        add_state_slice(schedule, cpu->thread, THREAD_RUNNING, cpu->since_ns, end_ns);
    }
}

static void end_run(struct schedule *schedule, uint32_t number, uint64_t end_ns)
{
    struct open_cpu *cpu = &schedule->replay->cpus.items[number];
    uint64_t length_ns = cpu->is_taken ? replay_length(schedule->replay, cpu->since_ns, end_ns) : 0;
    if (cpu->thread == IDLE_THREAD)
        schedule->cpus.items[number].idle_ns += length_ns;
    else if (cpu->thread != NO_ID && length_ns)
        add_run(schedule, number, end_ns, length_ns);
    cpu->thread = NO_ID;
    cpu->parts.count = 0;
    cpu->depth = 0; /* a handler that is open across a switch lost its exit */
}

void runs_change_level(struct schedule *schedule, uint32_t number, uint64_t time_ns)
{
    struct open_cpu *cpu = &schedule->replay->cpus.items[number];
    if (cpu->thread < IDLE_THREAD || cpu->holder < IDLE_THREAD)
        vec_push(&cpu->parts,
                 (struct run_part){cpu->level, cpu->cap_khz && schedule->levels.items[cpu->level].khz >= cpu->cap_khz,
                                   time_ns});
}

static bool counts_events(const struct replay *replay, uint32_t number)
{
    return replay->cpus.items[number].is_taken && replay_is_in_window(replay);
}

static void add_latency(struct sched_thread *thread, uint64_t woken_ns, uint64_t latency_ns)
{
    if (!thread->latency.count || latency_ns > thread->latency.max_ns)
        thread->worst_latency_at_ns = woken_ns;
    lengths_add(&thread->latency, latency_ns);
    histogram_add(&thread->latencies, latency_ns);
}

/* Any gap may hide a wake-up, so a wait is known only up to the first gap after it began. */
static uint64_t known_until(const struct replay *replay, const struct open_thread *open)
{
    enum gap_reach reach = open->state == THREAD_RUNNABLE ? GAP_HIDES_RUNS : GAP_HIDES_WAKEUPS;
    size_t gap = open->gaps_before[reach];
    return gap == replay->gap_starts[reach].count ? replay->now_ns : replay->gap_starts[reach].items[gap];
}

static bool has_met_no_gap(const struct replay *replay, const struct open_thread *open)
{
    return open->gaps_before[GAP_HIDES_RUNS] == replay->gap_starts[GAP_HIDES_RUNS].count;
}

void runs_end_state(struct schedule *schedule, uint32_t index, enum thread_state next)
{
    struct replay *replay = schedule->replay;
    struct open_thread *open = &replay->threads.items[index];
    if (open->state >= THREAD_RUNNABLE && open->state < THREAD_DEAD) {
        struct sched_thread *thread = &schedule->threads.items[index];
        uint64_t end_ns = known_until(replay, open);
        uint64_t length_ns = replay_length(replay, open->since_ns, end_ns);
        thread->state_ns[open->state] += length_ns;
        if (replay->run->timeline.zones.join)
            zones_add_wait(&replay->run->timeline.zones, thread->tid, open->since_ns, end_ns,
                           open->state == THREAD_RUNNABLE);
        if (open->state == THREAD_RUNNABLE) {
            thread->preempted_ns += open->was_preempted ? length_ns : 0;
            if (open->pair != NO_ID)
                (open->was_preempted ? &schedule->preemptions : &schedule->wakeups)->items[open->pair].wait_ns +=
                    length_ns;
            if (next == THREAD_RUNNING && !open->was_preempted && has_met_no_gap(replay, open) &&
                counts_events(replay, open->cpu))
                add_latency(thread, open->since_ns, replay->now_ns - open->since_ns);
        }
        if (length_ns && replay_keeps_slices(replay))
            add_state_slice(schedule, index, open->state, open->since_ns, end_ns);
    }
    open->state = next;
    open->since_ns = replay->now_ns;
    for (size_t reach = 0; reach < GAP_REACH_COUNT; reach++)
        open->gaps_before[reach] = replay->gap_starts[reach].count;
    open->pair = NO_ID;
    open->was_preempted = false;
}

static uint32_t pair_of(sched_pairs *pairs, struct id_map *ids, struct sched_pair pair)
{
    uint32_t id = id_map_intern(ids, id_pair(pair.cause, pair.thread), pair.cause_kind, pairs->count);
    if (id == pairs->count)
        vec_push(pairs, pair);
    return id;
}

static void rule_out_holder(struct open_cpu *cpu)
{
    if (cpu->holder < IDLE_THREAD)
        cpu->parts.count = 0;
    cpu->holder = IDLE_THREAD;
}

void runs_see_holder(struct schedule *schedule, uint32_t number, uint32_t thread)
{
    struct open_cpu *cpu = &schedule->replay->cpus.items[number];
    if (cpu->holder == NO_ID) {
        cpu->holder = thread;
        cpu->since_ns = schedule->replay->now_ns;
        runs_change_level(schedule, number, cpu->since_ns);
    } else if (cpu->holder != thread) {
        rule_out_holder(cpu);
    }
}

/* In a trace with switches, a thread that is in every event of a CPU, and in no switch, never left that CPU. */
static void settle_holder(struct schedule *schedule, uint32_t number)
{
    struct replay *replay = schedule->replay;
    struct open_cpu *cpu = &replay->cpus.items[number];
    struct open_thread *open = &replay->threads.items[cpu->holder];
    if (!schedule->has_kind[SCHED_EVENT_SWITCH] || schedule->is_partial || open->has_run || open->has_exited)
        return;
    schedule->cpus.items[number].has_switches = true;
    schedule->threads.items[cpu->holder].irq_ns += schedule->cpus.items[number].irq_ns;
    cpu->thread = cpu->holder;
    open->state = THREAD_RUNNING;
    open->cpu = number;
    open->has_run = true;
    for (size_t i = 0; i < cpu->parts.count; i++) {
        const struct run_part *part = &cpu->parts.items[i];
        schedule->levels.items[part->level].awake_ns +=
            replay_length(replay, part->since_ns, i + 1 < cpu->parts.count ? part[1].since_ns : replay->now_ns);
    }
}

/* The CPU's thread, and every thread's wait, is not known after `end_ns`. */
void runs_lose(struct schedule *schedule, uint32_t number, uint64_t end_ns, enum gap_reach reach)
{
    struct replay *replay = schedule->replay;
    uint32_t thread = replay->cpus.items[number].thread;
    rule_out_holder(&replay->cpus.items[number]);
    end_run(schedule, number, end_ns);
    if (thread < IDLE_THREAD && replay->threads.items[thread].cpu == number)
        runs_end_state(schedule, thread, THREAD_UNKNOWN);
    for (size_t kind = 0; kind <= reach; kind++) {
        __auto_type starts = &replay->gap_starts[kind];
        for (size_t i = starts->count; i-- > 0 && starts->items[i] > end_ns;)
            starts->items[i] = end_ns;
        vec_push(starts, end_ns);
    }
}

static void miss_switch(struct schedule *schedule, uint32_t number)
{
    schedule->replay->broken_switches++;
    runs_lose(schedule, number, schedule->replay->cpus.items[number].confirmed_ns, GAP_HIDES_RUNS);
}

static void count_switch_in(struct schedule *schedule, uint32_t number, uint32_t thread)
{
    const struct replay *replay = schedule->replay;
    uint32_t last_cpu = replay->threads.items[thread].cpu;
    schedule->threads.items[thread].switches++;
    schedule->threads.items[thread].migrations += last_cpu != NO_ID && last_cpu != number;
    stay_of(schedule, thread, replay->cpus.items[number].level)->switches++;
}

/* Returns the thread that leaves the CPU, after ending its run. */
static uint32_t end_previous(struct schedule *schedule, const struct sched_event *event)
{
    struct replay *replay = schedule->replay;
    const struct open_cpu *cpu = &replay->cpus.items[event->cpu];
    uint32_t thread = cpu->thread;
    int32_t tid = thread < IDLE_THREAD ? schedule->threads.items[thread].tid : 0;
    if (thread != NO_ID && (event->prev_tid < 0 || event->prev_tid == tid)) {
        end_run(schedule, event->cpu, replay->now_ns);
        if (thread != IDLE_THREAD)
            threads_see_name(schedule, thread, event->prev_name);
        return thread;
    }
    bool has_missed_switch = thread != NO_ID;
    if (has_missed_switch)
        miss_switch(schedule, event->cpu);
    if (event->prev_tid <= 0)
        return NO_ID;
    thread = threads_find(schedule, event->prev_tid, event->prev_name);
    struct open_thread *open = &replay->threads.items[thread];
    if (open->state != THREAD_RUNNING) {
        if (has_missed_switch && counts_events(replay, event->cpu)) {
            schedule->cpus.items[event->cpu].switches++;
            count_switch_in(schedule, event->cpu, thread);
        }
        /* It began to run at some time that the trace does not have, so its last wait has no end. */
        open->state = THREAD_UNKNOWN;
        open->cpu = event->cpu;
    }
    open->has_run = true;
    return thread;
}

static void switch_out(struct schedule *schedule, const struct sched_event *event, uint32_t thread, uint32_t next)
{
    struct replay *replay = schedule->replay;
    struct open_thread *open = &replay->threads.items[thread];
    /* With equal times, its switch-in on another CPU can come first. */
    if (open->cpu != event->cpu)
        return;
    runs_end_state(schedule, thread, event->prev_state);
    if (event->prev_state != THREAD_RUNNABLE)
        return;
    open->was_preempted = true;
    if (!counts_events(replay, event->cpu))
        return;
    schedule->threads.items[thread].preemptions++;
    if (next < IDLE_THREAD && next != thread) {
        open->pair = pair_of(&schedule->preemptions, &replay->preemption_ids,
                             (struct sched_pair){CAUSE_THREAD, next, .thread = thread});
        schedule->preemptions.items[open->pair].count++;
    }
}

static void switch_in(struct schedule *schedule, uint32_t number, uint32_t thread, bool is_counted)
{
    struct open_thread *open = &schedule->replay->threads.items[thread];
    /* A waking that overtook the switch-out ended this wait before it began. */
    if (open->early_waking != NO_ID && (open->state == THREAD_SLEEPING || open->state == THREAD_BLOCKED)) {
        open->state = THREAD_RUNNABLE;
        open->pair = open->early_waking;
        schedule->wakeups.items[open->pair].count += is_counted;
    }
    open->early_waking = NO_ID;
    if (is_counted)
        count_switch_in(schedule, number, thread);
    open->cpu = number;
    open->has_run = true;
    runs_end_state(schedule, thread, THREAD_RUNNING);
}

static inline void begin_run(struct schedule *schedule, uint32_t number, uint32_t thread, bool is_counted)
{
    struct replay *replay = schedule->replay;
    struct open_cpu *cpu = &replay->cpus.items[number];
    schedule->cpus.items[number].has_switches = true;
    rule_out_holder(cpu);
    cpu->thread = thread;
    cpu->since_ns = cpu->confirmed_ns = replay->now_ns;
    if (thread < IDLE_THREAD) {
        switch_in(schedule, number, thread, is_counted);
        runs_change_level(schedule, number, replay->now_ns);
    }
    if (cpu->is_awake != (thread < IDLE_THREAD))
        power_update_awake(schedule, number, replay->now_ns);
}

void runs_switch(struct schedule *schedule, const struct sched_event *event)
{
    struct replay *replay = schedule->replay;
    /* The idle task never dies: that is how an export says who was running before the first switch. */
    if (event->prev_state == THREAD_DEAD && !event->prev_tid && replay->cpus.items[event->cpu].thread == NO_ID) {
        schedule_see_running(schedule, event->cpu, event->tid);
        return;
    }
    uint32_t previous = end_previous(schedule, event);
    uint32_t next = event->tid > 0                           ? threads_find(schedule, event->tid, event->name)
                    : event->tid < 0 || schedule->is_partial ? NO_ID
                                                             : IDLE_THREAD;
    if (previous < IDLE_THREAD)
        switch_out(schedule, event, previous, next);

    bool is_counted = counts_events(replay, event->cpu);
    /* A thread's own records tell of its leaving and of the next one's coming apart, and those are one switch. */
    schedule->cpus.items[event->cpu].switches += is_counted && (!schedule->is_partial || next != NO_ID);
    replay->cpus.items[event->cpu].depth = 0;
    begin_run(schedule, event->cpu, next, is_counted);
}

/* For a thread that is seen running without a switch-in. NO_ID if it is known to run elsewhere. */
static uint32_t find_unseen_arrival(struct schedule *schedule, int32_t tid)
{
    uint32_t thread = threads_find(schedule, tid, (struct text_span){0});
    if (schedule->replay->threads.items[thread].state == THREAD_RUNNING)
        return NO_ID;
    schedule->replay->threads.items[thread].state = THREAD_UNKNOWN; /* its last wait has no end */
    return thread;
}

/* Other events can fall between a switch's record and the switch itself, but an interrupt cannot. */
void runs_see_interrupted(struct schedule *schedule, const struct sched_event *event)
{
    struct replay *replay = schedule->replay;
    uint32_t assumed = replay->cpus.items[event->cpu].thread;
    if (assumed == NO_ID || event->current_tid <= 0 || schedule->is_partial ||
        (assumed != IDLE_THREAD && schedule->threads.items[assumed].tid == event->current_tid))
        return;
    miss_switch(schedule, event->cpu);
    uint32_t thread = find_unseen_arrival(schedule, event->current_tid);
    if (thread == NO_ID)
        return;
    bool is_counted = counts_events(replay, event->cpu);
    schedule->cpus.items[event->cpu].switches += is_counted;
    begin_run(schedule, event->cpu, thread, is_counted);
}

void schedule_see_running(struct schedule *schedule, uint32_t cpu, int32_t tid)
{
    struct replay *replay = schedule->replay;
    if (tid < 0 || cpu >= replay->cpus.count || replay->cpus.items[cpu].thread != NO_ID)
        return;
    uint32_t thread = tid ? find_unseen_arrival(schedule, tid) : IDLE_THREAD;
    if (thread == NO_ID)
        return;
    replay_log(schedule, SCHED_EVENT_SWITCH,
               &(struct sched_event){.type = NO_ID, .cpu = cpu, .tid = tid, .prev_state = THREAD_DEAD});
    begin_run(schedule, cpu, thread, false);
}

/* NO_ID if the trace does not say who it was. */
static uint32_t waking_pair(struct schedule *schedule, const struct sched_event *event, uint32_t thread)
{
    struct replay *replay = schedule->replay;
    const struct open_cpu *cpu = &replay->cpus.items[event->cpu];
    uint32_t waker = cpu->thread;
    if (waker == NO_ID && event->current_tid >= 0)
        waker = event->current_tid ? id_map_get(&replay->thread_ids, (uint32_t)event->current_tid, 0) : IDLE_THREAD;
    struct sched_pair pair = {CAUSE_THREAD, waker, .thread = thread};
    if (cpu->depth || waker == IDLE_THREAD || event->in_interrupt) {
        pair.cause_kind = CAUSE_INTERRUPT;
        pair.cause = cpu->depth ? cpu->handlers[cpu->depth - 1].source : NO_ID;
    }
    return pair.cause_kind == CAUSE_THREAD && waker == NO_ID ? NO_ID
                                                             : pair_of(&schedule->wakeups, &replay->wakeup_ids, pair);
}

/* Of sched_waking and sched_wakeup, the first makes the thread runnable; only sched_waking is sure to run in the waker.
 */
void runs_wake(struct schedule *schedule, const struct sched_event *event, enum sched_kind kind)
{
    struct replay *replay = schedule->replay;
    if (event->tid <= 0)
        return;
    uint32_t thread = threads_find(schedule, event->tid, event->name);
    struct open_thread *open = &replay->threads.items[thread];
    if (open->state == THREAD_RUNNING) {
        /* sched_wakeup of a running thread means that it will not sleep after all. */
        open->early_waking = kind == SCHED_EVENT_WAKING ? waking_pair(schedule, event, thread) : NO_ID;
        return;
    }
    if (open->state == THREAD_RUNNABLE && has_met_no_gap(replay, open))
        return;
    bool is_second_half = kind == SCHED_EVENT_WAKEUP && open->early_waking != NO_ID;
    uint32_t pair = is_second_half ? open->early_waking : waking_pair(schedule, event, thread);
    open->early_waking = NO_ID;
    runs_end_state(schedule, thread, THREAD_RUNNABLE);
    if (pair != NO_ID && counts_events(replay, event->cpu)) {
        open->pair = pair;
        schedule->wakeups.items[pair].count++;
    }
}

void runs_finish(struct schedule *schedule)
{
    struct replay *replay = schedule->replay;
    for (uint32_t number = 0; number < replay->cpus.count; number++) {
        const struct open_cpu *cpu = &replay->cpus.items[number];
        if (cpu->holder < IDLE_THREAD)
            settle_holder(schedule, number);
        bool has_moved = cpu->thread < IDLE_THREAD && replay->threads.items[cpu->thread].cpu != number;
        end_run(schedule, number, has_moved ? cpu->confirmed_ns : replay->now_ns);
    }
    for (uint32_t thread = 0; thread < replay->threads.count; thread++) {
        /* Before Linux 4.14, the last switch of a thread that exits looks like a sleep. */
        if (replay->threads.items[thread].has_exited)
            replay->threads.items[thread].state = THREAD_DEAD;
        runs_end_state(schedule, thread, THREAD_UNKNOWN);
    }
}
