/* Turns the call chain, stack copy or branch record of a sample into a stack of the profile. */
#pragma once

#include "formats/perf/sample.h"
#include "model/branches.h"
#include "model/machine.h"
#include "model/profile.h"

enum frame_flags {
    FRAME_IS_CALLER = 1, /* the address follows a call */
    FRAME_IN_KERNEL = 2,
    FRAME_ELSEWHERE = 4, /* in a guest or the hypervisor */
};

struct raw_frame {
    uint64_t address;
    uint32_t flags;
};

struct stack_builder {
    struct profile *profile;
    struct machine *machine;
    enum unwind_arch arch;
    bool skips_stacks;
    bool chains_are_checked;      /* hotlens made them, so one without a cut marker is complete */
    bool callers_are_exact;       /* they are named as recorded, not by the byte before */
    VEC(struct raw_frame) frames; /* of the latest sample, leaf first */
    struct unwound_stack *unwound;
};

/* The fields that a stack can come from. */
#define STACK_SAMPLE_TYPES (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_STACK_USER)

bool attr_has_stacks(const struct perf_event_attr *attr);

/* Fills `frames`, with at least one, and returns the root that they hang under. */
uint32_t stack_builder_gather(struct stack_builder *builder, const struct perf_event_attr *attr,
                              const struct perf_sample *sample, struct task *task);

/* A sample that has no address of its own must have been gathered. */
struct module *stack_builder_find_leaf(struct stack_builder *builder, const struct perf_sample *sample,
                                       struct task *task, uint64_t *module_address);

/* The node of the gathered frames. Without `keeps_callers` their locations are still added, but not the path. */
uint32_t stack_builder_intern(struct stack_builder *builder, uint32_t root, struct task *task, uint64_t time_ns,
                              bool keeps_callers);

/* Adds the sample's record of taken branches, unless that is a call stack. */
void stack_builder_add_branches(struct stack_builder *builder, const struct perf_event_attr *attr,
                                const struct perf_sample *sample, struct task *task, struct branch_sites *sites);

void stack_builder_clear(struct stack_builder *builder);
