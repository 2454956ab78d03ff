/* Which rank of a parallel job this process is, as its launcher says, and the tag by which files say it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define UNKNOWN_JOB "unknown"

struct rank_tag {
    uint32_t rank;
    uint32_t size;    /* of the job; 0 if unknown */
    uint32_t capture; /* the same in all the files that one hotlens wrote */
    char job[17];     /* the same in all ranks, and in no other job unless it is UNKNOWN_JOB */
    char host[65];
};

/* NULL unless this process is one of several that a launcher started, directly or through scripts. */
const struct rank_tag *rank_of_self(void);
const char *rank_text_of_self(void); /* likewise */

bool rank_shares_host(void); /* with a lower rank, as far as the launcher says */

/* The rank and size that the environment of another process gives. False unless we started it, directly or not: a
 * capture of the whole machine meets other people's jobs. `is_early`: it has no environment yet, as during an exec. */
bool rank_of_descendant(pid_t pid, struct rank_tag *tag, bool *is_early);

/* "3 of 16, job 5d41402abc4b2a76, capture 4711, on node7". The host ends at a space, and more may follow. */
char *rank_tag_text(const struct rank_tag *tag);
bool rank_tag_parse(const char *text, struct rank_tag *tag);
