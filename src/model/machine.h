/* The tasks of the recorded machine and what they have mapped, as of the record being read. The recorder and the
 * reader both replay forks, execs and mappings into one. */
#pragma once

#include "model/address_space.h"

enum {
    KERNEL_NAME_LENGTH = 15,
    TASK_NAME_SIZE = 64, /* other tools write longer names */
};

/* One program in one process: an exec starts another. */
struct machine_process {
    pid_t pid;
    char name[TASK_NAME_SIZE];
    struct address_space space;
    struct address_space data_space; /* empty unless data is mapped; from then on it gets the code too */
    uint64_t started_ns;             /* 0 if it was running already */
    uint64_t ended_ns;               /* 0 while it runs */
    bool has_generated_code;         /* of its own, not inherited */
    unsigned live_tasks;
    unsigned references;
    uint32_t profile_id; /* NO_ID until a profile refers to it */
};

/* A frame of the task's previous stack. */
struct recent_frame {
    uint64_t address;
    uint32_t flags;
    uint32_t node;
};

struct task {
    pid_t tid;
    char name[TASK_NAME_SIZE];
    struct machine_process *process;
    bool has_exited;
    uint32_t profile_id; /* NO_ID until a profile refers to it, and again after a change of name */
    VEC(struct recent_frame) recent_stack;
    uint32_t recent_root;
    uint64_t recent_version; /* the machine's map_version when that stack was resolved */
};

struct machine {
    struct module_set *modules; /* borrowed */
    struct address_space kernel_space;
    uint64_t map_version; /* changes whenever any mapping does */
    GHashTable *tasks;
    GHashTable *processes;
    GQueue exited;
    struct task *recent_tasks[256];
    void (*process_ended)(const struct machine_process *process, void *context); /* optional */
    void *context;
};

struct machine *machine_new(struct module_set *modules);
void machine_free(struct machine *machine); /* accepts NULL */

struct task *machine_find_task(struct machine *machine, pid_t pid, pid_t tid);

/* Finds or adds. Valid until the machine next changes. */
static inline struct task *machine_task(struct machine *machine, pid_t pid, pid_t tid)
{
    struct task *task = machine->recent_tasks[(uint8_t)tid];
    return task && task->tid == tid && task->process->pid == pid ? task : machine_find_task(machine, pid, tid);
}

/* NULL if no record has told of it. */
static inline const struct task *machine_known_task(const struct machine *machine, pid_t tid)
{
    const struct task *task = machine->recent_tasks[(uint8_t)tid];
    return task && task->tid == tid ? task : g_hash_table_lookup(machine->tasks, GINT_TO_POINTER(tid));
}

void machine_fork(struct machine *machine, uint64_t time_ns, pid_t parent_pid, pid_t parent_tid, pid_t pid, pid_t tid,
                  bool copies_mappings);
void machine_rename(struct machine *machine, pid_t pid, pid_t tid, const char *name);
void machine_exec(struct machine *machine, uint64_t time_ns, pid_t pid, const char *name);
void machine_exit(struct machine *machine, uint64_t time_ns, pid_t pid, pid_t tid);

struct file_mapping {
    uint64_t start;
    uint64_t size;
    uint64_t file_offset;
    struct binary_identity identity;
};

struct module *machine_map(struct machine *machine, uint64_t time_ns, pid_t pid, const struct file_mapping *mapping);
void machine_map_data(struct machine *machine, pid_t pid, const struct file_mapping *mapping);
void machine_map_kernel(struct machine *machine, const struct file_mapping *mapping);
