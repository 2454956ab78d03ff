/* What the files of libhotlens share. A process may hold several copies of the library. They use one mapping, and what
 * must be common to them lies just before it. */
#pragma once

#include "trace/shared.h"

#include <hotlens.h>
#include <sys/types.h>

/* By slot. All zero after a fork. */
struct local_thread {
    _Alignas(128) struct hl_cursor_ cursor;
    pid_t tid;
    uint32_t serial;
    uint32_t chunk;
};

struct local_memory {
    _Alignas(CHUNK_BYTES) struct local_thread threads[MAX_THREADS];
    bool is_mapped[MAX_CHUNKS]; /* the chunk's pages are in this process's page table */
};

/* Set before hl_recording_, and then never changed. */
extern struct trace_memory *trace_memory;
extern pid_t loading_pid;
extern char process_name[TASK_NAME_BYTES];

static inline struct local_memory *local_memory(void)
{
    return (struct local_memory *)trace_memory - 1;
}

/* The other models may call malloc(), which a signal handler must not. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* start.c: by the numbers of TRACE_ADDRESS_FORMAT. Returns a descriptor, or -1. */
int open_shared_memory(int pid, int fd, unsigned long long inode);

/* names.c: 0 unless something is recording. A function's `line` is the id of its module. */
hl_id intern_name(struct zone_name name);

/* threads.c */
void record_other(hl_id name, struct other_event event);
void forget_thread(void); /* in the child of a fork */

/* standalone.c: starts a process that collects to `path`, and writes its address. Returns false with errno. */
bool start_collector(const char *path, char *address, size_t size);
void await_whole_file(void);
