/* The ranks of a parallel job, where a run is one. A zeroed job has none. */
#pragma once

#include "base/rank.h"
#include "model/counters.h"
#include "model/timeline.h"

struct run;

struct job_rank {
    struct rank_tag tag;
    uint64_t duration_ns;
    uint64_t user_ns, system_ns; /* both 0 if unknown */
    int exit_status;
    struct overlay overlay; /* each rank has a time of its own, on which its files are joined */
};

struct rank_count {
    uint32_t rank; /* its position, like all below */
    uint32_t series;
    double value;
};

struct parallel_job {
    VEC(struct job_rank) ranks; /* in the order of reading */
    VEC(struct rank_count) counts;
    VEC(uint32_t) lane_ranks; /* for each lane of the zones */
    uint32_t latest_rank;
    size_t first_own_process; /* those before it are of other ranks, even if they have the same pid */
    size_t left_out;          /* files and ranks that the filter did not take */
    bool has_strangers;       /* files that are of no rank */
    bool is_from_folder;
    bool is_narrowed; /* the totals of a launcher's recording cover ranks that the filter left out */
    struct id_map positions, files;
};

void job_clear(struct parallel_job *job);

static inline uint32_t job_position(const struct parallel_job *job, uint32_t rank)
{
    return id_map_get(&job->positions, rank, 0);
}

/* The reading of one rank's file, during which the run has only that rank's time and counters. */
struct rank_reading {
    uint32_t position;
    size_t first_process;
    uint64_t longest_ns;
    struct counters others;
};

/* `fingerprint` tells the file from the rank's others. Fails for a file that was read before, for a second capture of
 * a rank, and for a rank of another job. */
bool job_begin_file(struct run *run, const struct rank_tag *tag, uint64_t fingerprint, struct rank_reading *reading,
                    GError **error);
void job_end_file(struct run *run, struct rank_reading *reading);

/* A whole rank of a merged file, whose processes say which they are of. Fails likewise. */
bool job_add_merged_rank(struct run *run, const struct job_rank *rank, GError **error);

/* Adds the ranks that only the processes from `first` on know of. False if none of those has a rank. */
bool job_adopt_processes(struct run *run, size_t first);

/* Adds caveats about ranks that are missing or that failed, once all files are read. */
void job_note_gaps(struct run *run);
