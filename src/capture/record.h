/* Samples a command, running processes or whole CPUs into a perf.data file. */
#pragma once

#include "formats/read.h"
#include "pmu/event_list.h"

enum call_graph {
    CALL_GRAPH_AUTO,
    CALL_GRAPH_FP,
    CALL_GRAPH_DWARF,
    CALL_GRAPH_LBR,
    CALL_GRAPH_NONE,
};

extern const char *const call_graph_names[]; /* by the enum, then NULL */

enum sampler_choice {
    SAMPLER_AUTO,
    SAMPLER_PERF,
    SAMPLER_PTRACE,
};

extern const char *const sampler_names[]; /* by the enum, then NULL */

enum {
    DEFAULT_FREQUENCY = 999, /* not a round number, so that it does not fall into step with timers */
    MAX_STACK_BYTES = 65528,
};

#define HIGHEST_FREQUENCY UINT64_MAX /* as high as the kernel allows */

struct child;

struct record_plan {
    const char *output;
    char *const *command; /* NULL for none */
    number_list processes, threads, cpus;
    bool all_cpus;
    uint64_t duration_ns; /* 0 for no limit */
    uint64_t delay_ns;    /* what happens in this first stretch is left out */
    bool skips_new_tasks; /* threads and processes that the targets start */
    bool skips_kernel;    /* as if each event had :u */

    char **events;       /* lists in perf's syntax; NULL for cycles, or failing that cpu-clock */
    uint64_t frequency;  /* 0 for the default */
    uint64_t period;     /* if set, in place of a frequency */
    bool is_rate_chosen; /* by the user, so it is kept to even where tasks are too short for it */
    enum call_graph call_graph;
    uint64_t branch_types; /* PERF_SAMPLE_BRANCH_ bits; 0 for no branch stacks */
    uint64_t stack_bytes;  /* 0 for as much as the rings have room for */
    uint64_t ring_bytes;   /* 0 to choose */
    uint64_t aux_bytes;    /* likewise, for SPE */
    enum sampler_choice sampler;
    bool counts_too;     /* the events of the health check, beside the samples */
    bool records_waits;  /* where threads are off their CPUs, as further events */
    bool samples_memory; /* each sample brings its data address, level and latency, where the event has them */

    /* Optional, for a command that measures more beside the samples. The child is `command`, prepared but not started,
     * and stays the caller's. The caller's threads must block all signals. */
    struct child *child;
    void (*after_sampling)(void *context); /* as soon as the command has ended, before the file is read back */
    void *context;
    struct detours detours;
};

static inline bool plan_takes_whole_cpus(const struct record_plan *plan)
{
    return plan->all_cpus || (plan->cpus.count && !plan->processes.count && !plan->threads.count);
}

/* With -a, -C, -p or -t, a command only says how long to record. */
static inline bool plan_measures_command(const struct record_plan *plan)
{
    return !plan_takes_whole_cpus(plan) && !plan->processes.count && !plan->threads.count;
}

/* Appends the plan's events as this machine has them. `base` may be NULL. */
bool plan_parse_events(const struct record_plan *plan, const struct perf_event_attr *base, event_list *events,
                       GError **error);

struct record_outcome {
    bool has_file;        /* and `run` holds it, even if the recording then failed */
    int exit_status;      /* the command's */
    bool was_interrupted; /* the command died of SIGINT */
    uint64_t file_size;
};

/* Records, then reads the file back into `run` and names it, which gives the names that the file carries. */
bool record(const struct record_plan *plan, const struct read_options *reading, struct run *run,
            struct record_outcome *outcome, GError **error);
