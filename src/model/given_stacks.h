/* How readers put in stacks that come named, as those of pprof files and of text do. A stack is built from a root with
 * path_tree_child(), and ROOT_AS_RECORDED is not judged: such files leave out what starts a thread. Locations are
 * shared by all the files of a run, so memory does not grow with their number. */
#pragma once

#include "model/filter.h"
#include "model/run.h"

enum {
    DEEPEST_GIVEN_STACK = 1000000 /* twice what fits the usual 8 MB of stack */
};

/* The reading of one file. */
struct given_stacks {
    struct run *run;
    struct profile *profile;
    const struct sample_filter *filter;
    struct module_set *modules;
    struct id_map process_ids;
};

void given_stacks_open(struct given_stacks *given, struct run *run, const struct sample_filter *filter,
                       const struct symbol_search *search);
void given_stacks_close(struct given_stacks *given);

/* All of these find or add, and copy their strings. A path is spelt as perf does, and is NULL if unknown. */
uint32_t given_module_id(struct given_stacks *given, const char *path, struct build_id build_id);
uint32_t given_function_id(struct profile *profile, uint32_t module, const char *name, const char *file,
                           bool is_inlined);

/* `place` has the module, the address or 0, and `is_caller`. There is at least one frame, the innermost first. */
uint32_t given_location_id(struct profile *profile, struct location place, const struct frame *frames, size_t count);

/* NO_ID if it is filtered out. A number that is unknown is 0. */
uint32_t given_event_id(struct given_stacks *given, const struct profile_event *event);
uint32_t given_thread_id(struct given_stacks *given, struct profile_process process, pid_t tid, const char *name);

/* Whether the filter takes samples in that module, which then counts them. */
bool given_takes_leaf(struct given_stacks *given, uint32_t module, uint64_t samples);

/* The root that "[cut: REASON]" stands for, or NO_ID for any other name. */
uint32_t given_root_of_marker(const char *name);

/* Fails if the options ask for what a file of totals lacks. */
bool given_totals_suit(const struct sample_filter *filter, bool wants_samples, const char *format, GError **error);
