/* The threads and processes under trace. */
#pragma once

#include "capture/ptrace/code_map.h"
#include "capture/ptrace/programs.h"
#include "capture/ptrace/repair.h"
#include "capture/ptrace/task_files.h"
#include "capture/ptrace_sampler.h"

struct process {
    pid_t pid;
    pid_t creator_tid; /* the thread that gets its SIGCHLD */
    unsigned thread_count;
    enum program_kind kind;
    bool is_leaving; /* each thread is detached at its next stop */
    pid_t held_tid;  /* kept stopped until it is the last to leave */
    struct code_map code;
};

struct capture;

/* What sampling.c knows of a thread. */
struct thread_watch {
    struct task_times polled;
    struct task_state state;
    uint64_t polled_ns;
    uint64_t active_until_ns; /* it is polled at every tick until then */
    uint64_t asleep_since_ns; /* 0 unless it slept at the last poll */
    uint64_t asleep_slices;

    struct task_times stopped; /* at the last stop for a sample */
    uint64_t stopped_ns;
    uint64_t checked_faults; /* when its process's code was last checked */

    uint64_t sighted_ns;      /* when it was found running, if a sample is due; else 0 */
    uint64_t sighted_gap_ns;  /* what the ticks that found it running since its last sample cover */
    uint64_t sighted_lag_ns;  /* from the start of the tick */
    uint64_t sighted_late_ns; /* and from when that tick was due to its start */
    bool is_sighted_nearby;   /* on our CPU */
    uint64_t skid_until_ns;   /* these two are in its CPU time */
    uint64_t blind_until_ns;
    int64_t charged_ns;
    bool has_samples;
    struct capture *at_exit;
};

enum sleep_phase {
    SLEEP_NONE,
    SLEEP_STOPPING,  /* it was seen asleep, and has been interrupted for its stack */
    SLEEP_RETURNING, /* its wait has begun; it has yet to be seen back in it */
    SLEEP_KNOWN,
};

/* What sleepers.c knows of a thread. */
struct sleep_watch {
    enum sleep_phase phase;
    uint64_t seen_ns;
    uint64_t slices; /* at the stop, and then in the wait */
    uint64_t sp;
    byte_buffer stack; /* while it is returning */
    unsigned doubts;   /* how often in a row that has changed meanwhile */
};

struct thread {
    struct task_id id;
    struct process *process;
    size_t index; /* in `threads` */
    struct task_files files;
    char name[COMM_SIZE]; /* as last fed */
    uint64_t stack_top;   /* no frame lies above it; 0 until its first stop, for one with a stack of its own */
    bool is_new;          /* it has yet to stop */
    bool is_interrupted;  /* a stop is on its way */
    bool is_listening;    /* job control has stopped it */
    bool is_exiting;
    struct repair repair;
    struct thread_watch watch;
    struct sleep_watch sleep;
};

enum {
    LIKELY_THREADS = 32
};

struct tracer {
    struct ptrace_plan plan;
    struct child *child;
    struct feed *feed;
    struct ptrace_gaps *gaps;
    VEC(struct thread *) threads;
    GHashTable *threads_by_id;
    GHashTable *program_cache;
    GHashTable *leftovers_by_name; /* of ended threads, for their successors */
    struct capture *capture;
    pid_t likely_tids[LIKELY_THREADS]; /* to stop soon, latest first; 0 where there is none */
    uint64_t ticks;
    uint64_t tick_began_ns;
    uint64_t tick_late_ns;
    bool has_execd;
    bool is_sampling;
    bool is_leaving; /* no new repair may need us */
};

struct thread *tracer_find(const struct tracer *tracer, pid_t tid); /* NULL if it is not traced */

/* `process` is NULL for the first thread of a new one. */
struct thread *tracer_add(struct tracer *tracer, pid_t tid, struct process *process);
void tracer_remove(struct tracer *tracer, struct thread *thread);
void tracer_renumber(struct tracer *tracer, struct thread *thread, pid_t tid);
void tracer_expect(struct tracer *tracer, pid_t tid); /* makes it the first of `likely_tids` */

void thread_interrupt(struct thread *thread);
