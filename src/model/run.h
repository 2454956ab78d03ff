/* All that is known of one run: the three models, and how it was recorded. Several files may add to one. */
#pragma once

#include "model/activity.h"
#include "model/branches.h"
#include "model/counters.h"
#include "model/job.h"
#include "model/memory_profile.h"
#include "model/profile.h"
#include "model/regions.h"
#include "model/schedule.h"
#include "model/timeline.h"

/* Something that was not measured, or that is wrong with a file. */
struct caveat {
    const char *id;
    const char *message;
    const char *cause;
    const char *cure;
};

#define CAVEAT_DAMAGED_FILE "damaged_file"
#define CAVEAT_UNFINISHED_FILE "unfinished_recording"
#define CAVEAT_TRUNCATED_TRACE "spe_truncated"
#define CAVEAT_MISSING_RANKS "missing_ranks"
#define CAVEAT_COLLISIONS "spe_collisions"
#define CAVEAT_DELAYED "delayed"
#define CAVEAT_NOT_INHERITED "not_inherited"

static inline bool caveat_is_about_file(const struct caveat *caveat)
{
    return strcmp(caveat->id, CAVEAT_DAMAGED_FILE) == 0 || strcmp(caveat->id, CAVEAT_UNFINISHED_FILE) == 0 ||
           strcmp(caveat->id, CAVEAT_TRUNCATED_TRACE) == 0 || strcmp(caveat->id, CAVEAT_COLLISIONS) == 0 ||
           strcmp(caveat->id, CAVEAT_MISSING_RANKS) == 0;
}

/* Strings are in the profile's pool, and NULL if unknown. */
struct run_facts {
    const char *file;
    const char *command;
    const char *host;
    const char *rank; /* a rank_tag_text(), for writers */
    const char *kernel_release;
    const char *architecture;
    const char *cpu_model;
    const char *recorder;   /* the tool and its version */
    const char *sampler;    /* "perf" or "ptrace" */
    const char *call_graph; /* the mode */
    const char *cpu_level;  /* that `count` showed the program */
    const char *caches[3];  /* as simulated: I1, D1 and LL */
    uint64_t stack_bytes;
    uint64_t frequency;
    bool has_exit_status;
    int exit_status;
};

struct run {
    struct profile profile;
    struct memory_profile memory;
    struct branch_sites branches;
    struct timeline timeline;
    struct schedule *schedule;           /* NULL without a scheduler trace */
    struct investigation *investigation; /* NULL unless it is the first run of profile --deep */
    struct counters counters;
    struct regions regions;
    struct activity activity;
    struct parallel_job job;
    struct run_facts facts; /* of the first file */
    VEC(struct caveat) caveats;
    GPtrArray *module_sets; /* one for each file that has a profile */
    unsigned file_count;
    uint64_t sample_records; /* in the files, before any filter */
    uint64_t lost_records;
    uint64_t throttles;
    uint64_t duration_ns;
};

struct run *run_new(void);
void run_free(struct run *run);        /* accepts NULL */
void run_end_reading(struct run *run); /* frees the indexes that only the adding of samples needs */

typedef struct run recorded_run;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recorded_run, run_free)

static inline bool run_has_profile(const struct run *run)
{
    return run->profile.events.count > 0;
}

void run_set_facts(struct run *run, const struct run_facts *facts); /* copies the strings */

/* Copies the strings; a caveat that is there already is not repeated. */
void run_add_caveat(struct run *run, struct caveat caveat);

/* The user left a part of the command unsampled, so the samples do not add up to its totals. */
bool run_is_partly_sampled(const struct run *run);
