#include "capture/ptrace/tracer.h"

struct thread *tracer_find(const struct tracer *tracer, pid_t tid)
{
    return g_hash_table_lookup(tracer->threads_by_id, &tid);
}

struct thread *tracer_add(struct tracer *tracer, pid_t tid, struct process *process)
{
    if (!process) {
        process = g_new0(struct process, 1);
        process->pid = tid;
    }
    process->thread_count++;
    struct thread *thread = g_new(struct thread, 1);
    *thread = (struct thread){
        .id = {process->pid, tid},
        .process = process,
        .index = tracer->threads.count,
        .files = task_files_of(process->pid, tid),
    };
    vec_push(&tracer->threads, thread); // NOLINT(bugprone-sizeof-expression)
    g_hash_table_insert(tracer->threads_by_id, &thread->id.tid, thread);
    return thread;
}

void tracer_remove(struct tracer *tracer, struct thread *thread)
{
    g_hash_table_remove(tracer->threads_by_id, &thread->id.tid);
    struct thread *last = tracer->threads.items[--tracer->threads.count];
    tracer->threads.items[thread->index] = last;
    last->index = thread->index;

    if (--thread->process->thread_count == 0) {
        code_map_clear(&thread->process->code);
        g_free(thread->process);
    }
    task_files_close(&thread->files);
    g_free(thread);
}

void tracer_renumber(struct tracer *tracer, struct thread *thread, pid_t tid)
{
    g_hash_table_remove(tracer->threads_by_id, &thread->id.tid);
    task_files_close(&thread->files);
    thread->id.tid = tid;
    thread->files = task_files_of(thread->id.pid, tid);
    g_hash_table_insert(tracer->threads_by_id, &thread->id.tid, thread);
}

void tracer_expect(struct tracer *tracer, pid_t tid)
{
    size_t place = 0;
    while (place + 1 < LIKELY_THREADS && tracer->likely_tids[place] != tid)
        place++;
    memmove(tracer->likely_tids + 1, tracer->likely_tids, place * sizeof tid);
    tracer->likely_tids[0] = tid;
}

void thread_interrupt(struct thread *thread)
{
    if (!thread->is_interrupted && !thread->is_exiting)
        thread->is_interrupted = ptrace(PTRACE_INTERRUPT, thread->id.tid, 0, 0) == 0;
}
