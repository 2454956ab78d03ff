/* The processes of a count. Each program that a process execs is a new one here. */
#pragma once

#include "count/count.h"
#include "count/interim.h"
#include "count/ledger.h"
#include "count/output.h"

#include <stdio.h>

struct counted_process {
    pid_t pid;
    int socket_fd;
    uint64_t started_real_ns;
    struct shared_memory memory; /* it has no journal in the runtime that only starts the command */
    struct ledger ledger;
    uint32_t part; /* that ended threads have begun, or 0 */
};

struct count_session {
    const struct count_plan *plan;
    struct counted_binaries binaries;
    struct count_output output;
    struct interim interim;
    VEC(struct counted_process *) processes;
    int sockets_fd; /* an epoll set of theirs */
    GPtrArray *notes;
    GError *error; /* the first */
};

void session_note(struct count_session *session, char *text);    /* takes `text`; drops a repeat */
void session_fail(struct count_session *session, GError *error); /* takes `error` */

char *process_command(const struct counted_process *process);

/* Writes the counts since the last dump, if there are any. */
void process_dump(struct count_session *session, struct counted_process *process, const char *trigger);
void process_dump_thread(struct count_session *session, struct counted_process *process, unsigned slot);

/* Writes them without taking them. False if there are none. */
bool process_write_so_far(struct count_session *session, const struct counted_process *process, FILE *out);

void process_free(struct counted_process *process);
