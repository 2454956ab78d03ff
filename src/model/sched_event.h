/* A kernel trace event, as every scheduler format's reader hands it to the schedule. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each comment gives the fields that the kind uses, beside those that all have. An exit follows its entry. */
enum sched_kind {
    SCHED_EVENT_OTHER,         /* only counted */
    SCHED_EVENT_SWITCH,        /* prev_tid, prev_name, prev_state; tid, name of the next thread */
    SCHED_EVENT_WAKING,        /* tid, name; target_cpu */
    SCHED_EVENT_WAKEUP,        /* likewise; also sched_wakeup_new */
    SCHED_EVENT_NEW_TASK,      /* tid, name; value: clone flags */
    SCHED_EVENT_FORK,          /* tid, name of the child; prev_tid, prev_name of the parent */
    SCHED_EVENT_RENAME,        /* tid, name */
    SCHED_EVENT_EXIT,          /* tid, name */
    SCHED_EVENT_FREQUENCY,     /* target_cpu; value: kHz */
    SCHED_EVENT_FREQUENCY_CAP, /* target_cpu; value: the most kHz allowed */
    SCHED_EVENT_IDLE,          /* target_cpu; value: the state, or IDLE_EXIT */
    SCHED_EVENT_IRQ_ENTRY,     /* value: the number; name */
    SCHED_EVENT_IRQ_EXIT,      /* value */
    SCHED_EVENT_SOFTIRQ_ENTRY, /* value: the vector */
    SCHED_EVENT_SOFTIRQ_EXIT,  /* value */
    SCHED_EVENT_IPI_ENTRY,     /* name: the reason */
    SCHED_EVENT_IPI_EXIT,      /* nothing */
    SCHED_EVENT_VECTOR_ENTRY,  /* x86's irq_vectors:NAME_entry; named after its type */
    SCHED_EVENT_VECTOR_EXIT,   /* nothing */
    SCHED_EVENT_MARKER,        /* name: the whole text that was written */
    SCHED_EVENT_KIND_COUNT
};

enum thread_state {
    THREAD_UNKNOWN,
    THREAD_RUNNING,
    THREAD_RUNNABLE, /* R and R+ */
    THREAD_SLEEPING, /* S, and I, P, T and t, which wait for nothing that the machine owes them */
    THREAD_BLOCKED,  /* D */
    THREAD_DEAD,     /* X, Z and x */
    THREAD_STATE_COUNT
};

#define IDLE_EXIT UINT32_MAX

enum {
    NO_TASK = -1,
    MOST_CPUS = 8192, /* the kernel's own limit; an event of a higher CPU is counted as damaged */
};

/* Need not end with a NUL, and need only last for the call. A length of 0 is an unknown name. */
struct text_span {
    const char *text;
    size_t length;
};

struct sched_event {
    uint64_t time_ns; /* on the file's own clock */
    uint32_t type;    /* from schedule_event_type() */
    uint32_t cpu;     /* that logged it */

    /* The task that was running then; NO_TASK if the format does not say. A switch takes no notice of it. */
    int32_t current_tid, current_pid;
    struct text_span current_name; /* no placeholder such as <...> */
    bool in_interrupt;             /* by the record's flags, where the format has them: hard or soft */

    /* prev_tid is NO_TASK in Perfetto's compact switches. Tid 0 is the idle task. */
    int32_t tid, prev_tid;
    struct text_span name, prev_name;
    enum thread_state prev_state;
    uint32_t target_cpu;
    uint64_t value;
};

/* By the kernel's name for an event, with or without its "sched:". */
enum sched_kind sched_kind_named(struct text_span name);

/* From prev_state as a number, by the bits that all kernels since 3.0 agree on, and as letters such as "D|K". */
enum thread_state thread_state_of_bits(uint64_t bits);
enum thread_state thread_state_of_letters(struct text_span letters);
