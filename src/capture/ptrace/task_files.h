/* What /proc says of one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    COMM_SIZE = 16
};

/* The files that are polled stay open, while descriptors last. */
struct task_files {
    pid_t pid;
    pid_t tid;
    int schedstat_fd;
    int stat_fd;
};

/* Exact for a thread that is off its CPU. For one that is on it, `cpu_ns` lags by up to a scheduler tick. */
struct task_times {
    uint64_t cpu_ns;
    uint64_t queued_ns; /* spent waiting for a CPU */
    uint64_t slices;    /* how often it got one */
};

struct task_state {
    char name[COMM_SIZE];
    char letter; /* R when running or waiting for a CPU */
    uint32_t cpu;
    uint64_t page_faults;
};

struct task_status {
    pid_t pid;
    pid_t parent_pid;
    uint64_t ignored_signals; /* bit 0 is signal 1 */
    uint64_t caught_signals;
    uint64_t code_kb; /* in all executable mappings that are not writable */
    bool has_no_new_privileges;
};

/* Raises the limit on open files, which the command has inherited by now. */
void task_files_reserve(void);

struct task_files task_files_of(pid_t pid, pid_t tid);
void task_files_close(struct task_files *files); /* they can be read again afterwards */

/* These are false once the thread is gone. */
bool task_read_times(struct task_files *files, struct task_times *times);
bool task_read_state(struct task_files *files, struct task_state *state);
bool task_read_status(pid_t tid, struct task_status *status);
bool task_first_argument(pid_t tid, uint64_t *argument);           /* of its system call */
bool task_read_sleep_place(pid_t tid, uint64_t *sp, uint64_t *pc); /* false too if it is running */

bool task_descriptor_blocks(pid_t tid, int fd);

bool task_parse_state(const char *stat_text, struct task_state *state);
