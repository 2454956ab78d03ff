/* What is left if hotlens itself is killed. Until the count ends, its first file has a tail: a line that says so, and
 * the counts that the running processes had when last looked at. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

struct count_session;

struct interim {
    off_t settled_size; /* of the first file without the tail */
    uint64_t started_ns, due_ns;
    bool has_counts;
    bool is_only_a_mark; /* a dump must hold nothing else */
};

void interim_start(struct count_session *session);
int interim_refresh(struct count_session *session); /* if it is due; returns the ms until it is next */

/* Around the writing of a file, whose counts must not be in the tail too. */
void interim_drop_counts(struct count_session *session);
void interim_mark_file(struct count_session *session, FILE *out); /* before it is closed */

void interim_end(struct count_session *session);
