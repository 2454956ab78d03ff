/* Who is who in a trace: threads, their names and their processes. */
#include "model/schedule/replay.h"

#include <sched.h>

static uint32_t add_thread(struct schedule *schedule, int32_t tid)
{
    struct replay *replay = schedule->replay;
    uint32_t thread = (uint32_t)schedule->threads.count;
    vec_push(&schedule->threads, (struct sched_thread){.tid = tid, .pid = NO_TASK});
    vec_push(
        &replay->threads,
        (struct open_thread){.cpu = NO_ID, .last_stay = NO_ID, .pair = NO_ID, .early_waking = NO_ID, .sibling = NO_ID});
    id_map_set(&replay->thread_ids, (uint32_t)tid, 0, thread);
    return thread;
}

static uint32_t latest_with_tid(struct schedule *schedule, int32_t tid)
{
    uint32_t thread = id_map_get(&schedule->replay->thread_ids, (uint32_t)tid, 0);
    return thread != NO_ID ? thread : add_thread(schedule, tid);
}

void threads_rename(struct schedule *schedule, uint32_t thread, struct text_span name, enum name_rank rank)
{
    struct open_thread *open = &schedule->replay->threads.items[thread];
    if (!name.length || rank < open->name_rank)
        return;
    uint32_t id = replay_name_id(schedule, name);
    const char *kept = string_pool_text(&schedule->names, id);
    if (!*kept)
        return;
    schedule->threads.items[thread].name = kept;
    open->name_length = strlen(kept);
    open->name_rank = rank;
}

/* The state that meant dead means parked from Linux 4.14, and old versions of trace-cmd print wrong letters. So a death
 * needs a second sign, and a thread that comes back without one was asleep. */
static bool is_reused(const struct schedule *schedule, uint32_t thread, struct text_span name)
{
    const struct open_thread *open = &schedule->replay->threads.items[thread];
    return open->has_exited || (name.length && open->name_rank == NAME_CARRIED &&
                                (open->name_length != name.length ||
                                 memcmp(schedule->threads.items[thread].name, name.text, name.length) != 0));
}

uint32_t threads_find(struct schedule *schedule, int32_t tid, struct text_span name)
{
    uint32_t thread = latest_with_tid(schedule, tid);
    if (G_UNLIKELY(schedule->replay->threads.items[thread].state == THREAD_DEAD)) {
        if (is_reused(schedule, thread, name))
            thread = add_thread(schedule, tid);
        else
            schedule->replay->threads.items[thread].state = THREAD_SLEEPING;
    }
    threads_see_name(schedule, thread, name);
    return thread;
}

void threads_see_current(struct schedule *schedule, const struct sched_event *event)
{
    if (event->current_tid < 0)
        return;
    struct open_cpu *cpu = &schedule->replay->cpus.items[event->cpu];
    uint32_t thread = cpu->thread;
    bool is_running = thread < IDLE_THREAD ? schedule->threads.items[thread].tid == event->current_tid
                                           : thread == IDLE_THREAD && !event->current_tid;
    if (is_running && schedule_type_kind(schedule, event->type) != SCHED_EVENT_SWITCH)
        cpu->confirmed_ns = schedule->replay->now_ns;
    if (!is_running)
        thread = event->current_tid ? latest_with_tid(schedule, event->current_tid) : IDLE_THREAD;
    if (G_UNLIKELY(cpu->holder != IDLE_THREAD))
        runs_see_holder(schedule, event->cpu, thread);
    if (!event->current_tid)
        return;
    if (event->current_pid > 0)
        schedule->threads.items[thread].pid = event->current_pid;
    if (!schedule->threads.items[thread].name)
        threads_rename(schedule, thread, event->current_name, NAME_LISTED);
}

void threads_create(struct schedule *schedule, const struct sched_event *event, enum sched_kind kind)
{
    struct replay *replay = schedule->replay;
    uint32_t parent = replay->cpus.items[event->cpu].thread;
    if (event->current_tid > 0)
        parent = latest_with_tid(schedule, event->current_tid);
    /* Both kinds of event announce one birth, and a list of names may have come before it. */
    uint32_t thread = latest_with_tid(schedule, event->tid);
    if (replay->threads.items[thread].has_run) {
        runs_end_state(schedule, thread, THREAD_DEAD);
        thread = add_thread(schedule, event->tid);
    }
    threads_see_name(schedule, thread, event->name);
    if (kind != SCHED_EVENT_NEW_TASK)
        return;
    if (!(event->value & CLONE_THREAD))
        schedule->threads.items[thread].pid = event->tid;
    else if (parent < IDLE_THREAD)
        replay->threads.items[thread].sibling = parent;
}

void schedule_name_thread(struct schedule *schedule, int32_t tid, int32_t pid, struct text_span name)
{
    if (tid <= 0)
        return;
    uint32_t thread = latest_with_tid(schedule, tid);
    if (pid > 0)
        schedule->threads.items[thread].pid = pid;
    threads_rename(schedule, thread, name, NAME_LISTED);
}

void schedule_name_process(struct schedule *schedule, int32_t pid, struct text_span name)
{
    if (pid <= 0 || !name.length)
        return;
    struct id_map *names = &schedule->replay->process_names;
    uint32_t id = replay_name_id(schedule, name);
    id_map_set(names, (uint32_t)pid, 0, id);
}

/* A thread that made another shares its process, whichever of the two the trace gives one for. */
static void share_pids(struct schedule *schedule)
{
    const struct replay *replay = schedule->replay;
    struct sched_thread *threads = schedule->threads.items;
    for (size_t i = schedule->threads.count; i-- > 0;) {
        uint32_t sibling = replay->threads.items[i].sibling;
        if (sibling != NO_ID && threads[sibling].pid == NO_TASK)
            threads[sibling].pid = threads[i].pid;
    }
    for (size_t i = 0; i < schedule->threads.count; i++) {
        uint32_t sibling = replay->threads.items[i].sibling;
        if (sibling != NO_ID && threads[i].pid == NO_TASK)
            threads[i].pid = threads[sibling].pid;
    }
    VEC_EACH(thread, &schedule->threads) {
        uint32_t leader = thread->pid > 0 ? id_map_get(&replay->thread_ids, (uint32_t)thread->pid, 0) : NO_ID;
        if (leader != NO_ID && threads[leader].pid == NO_TASK)
            threads[leader].pid = thread->pid;
    }
}

static const char *process_name(const struct schedule *schedule, uint32_t index, const struct id_map *earlier_leaders)
{
    const struct replay *replay = schedule->replay;
    const struct sched_thread *thread = &schedule->threads.items[index];
    uint32_t pid = (uint32_t)(thread->pid > 0 ? thread->pid : thread->tid);
    uint32_t latest = id_map_get(&replay->thread_ids, pid, 0);
    uint32_t leader = id_map_get(earlier_leaders, pid, 0);
    leader = leader != NO_ID ? leader : latest;
    uint32_t given = leader == latest ? id_map_get(&replay->process_names, pid, 0) : NO_ID;
    if (given != NO_ID)
        return string_pool_text(&schedule->names, given);
    return thread->pid > 0 && leader != NO_ID ? schedule->threads.items[leader].name : NULL;
}

void threads_finish(struct schedule *schedule)
{
    struct replay *replay = schedule->replay;
    share_pids(schedule);
    /* Threads are in the order of their first appearance, so a reused pid means its latest leader so far. */
    struct id_map leaders = {0};
    for (uint32_t i = 0; i < schedule->threads.count; i++) {
        struct sched_thread *thread = &schedule->threads.items[i];
        id_map_set(&leaders, (uint32_t)thread->tid, 0, i);
        thread->process = process_name(schedule, i, &leaders);
        if (thread->process && thread->pid == NO_TASK)
            thread->pid = thread->tid;
        thread->is_chosen = filter_takes_thread(replay->filter, thread->pid, thread->process ? thread->process : "",
                                                thread->tid, thread->name ? thread->name : "");
        uint32_t track = replay->threads.items[i].track;
        if (track) {
            struct track *states = &replay->run->timeline.tracks.list.items[track - 1];
            states->pid = thread->pid;
            states->name = thread->name;
            if (!thread->is_chosen)
                vec_clear(&states->slices);
        }
    }
    id_map_clear(&leaders);
}
