/* The profile model: cost by event, thread and stack. Everything is interned and referred to by index, so memory
 * follows the number of distinct things, not of samples. */
#pragma once

#include "base/path_tree.h"
#include "base/stack_end.h"
#include "base/string_pool.h"
#include "model/access.h"
#include "model/arcs.h"
#include "model/module.h"
#include "model/sample_log.h"

struct cost {
    uint64_t samples;
    uint64_t total; /* in the event's own unit */
};

static inline void cost_add(struct cost *sum, struct cost cost)
{
    sum->samples += cost.samples;
    sum->total += cost.total;
}

#define CALLS_EVENT_NAME "calls"
#define CALL_TIME_EVENT_NAME "call-time"

struct profile_event {
    const char *name;
    bool counts_time;     /* its unit is nanoseconds */
    bool counts_waiting;  /* that time is spent off the CPU */
    uint64_t interval_ns; /* for cycles at a set frequency: the CPU time that a sample stands for */
    bool has_stacks;
    bool has_cpu;
    bool has_time;
    bool has_stack_copies;
    uint32_t perf_type; /* the kernel's PERF_TYPE_ */
    bool excludes_kernel;
    bool has_skid;        /* its samples land some instructions after their cause */
    bool is_exact;        /* counted, not sampled: see exact_counts.h. Its `has_stacks` means that it has call arcs. */
    bool is_of_calls;     /* each "sample" is a traced call: none is left to chance, and time is by the wall clock */
    bool has_accesses;    /* a data address at least */
    bool tells_operation; /* and what was done with it: it is SPE, PEBS or IBS */
    bool is_summed;       /* its file has totals alone, so the `samples` of a cost only say that there is one */
    bool has_wrapped;     /* its total passed 2^64, so none of its sums can be trusted */
    const char *unit;     /* such as "bytes", in the profile's strings; NULL for counts and time */
    struct cost cost;
    VEC(struct cost) thread_costs;
    VEC(struct cost) cpu_costs; /* by CPU number */
    VEC(uint64_t) idle_totals;  /* the part of those that is the idle task's */
    VEC(uint64_t) arc_costs;    /* by call arc; the last ones may be missing, and are then 0 */
};

static inline void event_add_cost(struct profile_event *event, uint32_t thread, struct cost cost)
{
    cost_add(&event->cost, cost);
    if (G_UNLIKELY(event->cost.total < cost.total))
        event->has_wrapped = true;
    vec_extend_to(&event->thread_costs, (size_t)thread + 1);
    cost_add(&event->thread_costs.items[thread], cost);
}

/* Several recordings have a module each for one binary; `first_alike` is the one that stands for them all. */
struct profile_module {
    struct module *module;
    uint32_t first_alike;
    uint32_t first_same; /* likewise where an address is known to be the same code in both, so they share locations */
    uint64_t leaf_samples;
};

#define UNKNOWN_FUNCTION_NAME "[unknown]"

struct function {
    const char *linkage_name; /* made up if the function has no name */
    const char *name;         /* NULL until profile_function_name() is asked */
    const char *file;
    uint32_t module; /* NO_ID for the marker above cut stacks */
    bool is_inlined;
    bool is_named;
    bool has_bounds; /* false for the one row that takes all of a module that nothing is known about */
};

struct frame {
    uint32_t function;
    uint32_t line;
    uint32_t file; /* in the profile's strings */
};

struct location {
    uint64_t address;  /* in its module; for a caller, the last byte of the call */
    uint64_t since_ns; /* generated code only: when this code was first seen there, on the recording's clock */
    uint64_t function_start;
    uint32_t module;
    uint32_t first_frame; /* innermost first, once the location is named */
    uint32_t frame_count;
    bool is_caller;
    bool is_given; /* its file has named it, and does not say where its function starts: see given_stacks.h */
};

/* The first nodes of a profile's stacks are the roots: one for each enum stack_end, then these. */
enum {
    ROOT_AS_RECORDED = STACK_END_COUNT, /* another tool's chain, which does not say whether it is complete */
    ROOT_NO_STACK,
    ROOT_COUNT
};

struct profile_process {
    pid_t pid;
    const char *name;
    const char *host; /* NULL unless the file tells each process's */
    bool has_rank;    /* in a parallel job */
    uint32_t rank;
};

/* A thread under one name. */
struct profile_thread {
    pid_t tid;
    const char *name;
    uint32_t process;
};

struct stack_cost {
    uint32_t event;
    uint32_t thread; /* 0 unless the profile keeps threads apart */
    uint32_t stack;
    struct cost cost;
};

enum {
    SAMPLE_BATCH_SIZE = 16384,
    NO_CPU = 0xffff,
};

/* How readers hand over samples, in time order. */
struct sample_batch {
    size_t count;
    uint64_t start_ns; /* on the recording's clock, like `time_ns` */
    uint32_t event[SAMPLE_BATCH_SIZE];
    uint32_t thread[SAMPLE_BATCH_SIZE];
    uint32_t stack[SAMPLE_BATCH_SIZE];  /* a reader may leave NO_ID here for a sample without one */
    uint32_t module[SAMPLE_BATCH_SIZE]; /* of the sampled instruction, like `address` */
    uint64_t address[SAMPLE_BATCH_SIZE];
    uint16_t cpu[SAMPLE_BATCH_SIZE];
    uint64_t time_ns[SAMPLE_BATCH_SIZE];
    uint64_t period[SAMPLE_BATCH_SIZE];

    /* Only for those who ask for details. */
    const char *fields[SAMPLE_BATCH_SIZE]; /* a tracepoint's, as text; else NULL */
    uint32_t first_address[SAMPLE_BATCH_SIZE];
    VEC(uint64_t) frame_addresses; /* as the process saw them: each sample's in turn, leaf first */

    VEC(struct access) accesses; /* of the samples that have one, in their order */
};

struct profile {
    VEC(struct profile_event) events;
    VEC(struct profile_module) modules;
    VEC(struct function) functions;
    VEC(struct frame) frames;
    VEC(struct location) locations;
    struct path_tree stacks; /* labelled with locations */
    VEC(struct profile_process) processes;
    VEC(struct profile_thread) threads;
    VEC(struct stack_cost) costs;
    struct call_arcs arcs;
    struct sample_log log;
    struct string_pool strings;
    bool keeps_threads_apart; /* in `costs`, which multiplies their number */
    bool keeps_mangled_names;
    bool hides_inlined; /* they count as part of their callers */

    size_t named_locations;    /* the first so many have their frames */
    VEC(uint32_t) first_costs; /* plus one, for each stack; only its further costs are hashed */
    struct id_map module_ids, location_ids, bare_stack_ids, thread_ids, cost_ids, function_by_start, function_by_name;
    VEC(uint32_t) first_exact_stacks; /* for each frame; 0 for none */
    struct id_map exact_frame_ids, exact_stack_ids;
    struct id_map given_frame_ids, given_chain_ids, given_location_ids;
};

void profile_init(struct profile *profile);
void profile_clear(struct profile *profile);

/* These find or add. */
uint32_t profile_event_id(struct profile *profile, const struct profile_event *event);
uint32_t profile_thread_id(struct profile *profile, uint32_t process, pid_t tid, const char *name);
uint32_t profile_add_module(struct profile *profile, struct module *module);
uint32_t profile_function_by_name(struct profile *profile, struct function function, uint32_t name, uint32_t file);

static inline uint32_t profile_module_id(struct profile *profile, struct module *module)
{
    return module->profile_id != NO_ID ? module->profile_id : profile_add_module(profile, module);
}

static inline uint32_t profile_location_id(struct profile *profile, struct module *module, uint64_t address,
                                           bool is_caller)
{
    uint32_t module_id = profile_module_id(profile, module);
    uint32_t same = profile->modules.items[module_id].first_same;
    uint32_t id = id_map_intern(&profile->location_ids, address, same << 1 | is_caller, profile->locations.count);
    if (id == profile->locations.count)
        vec_push(&profile->locations,
                 (struct location){.address = address, .module = module_id, .is_caller = is_caller});
    return id;
}

/* Gives the samples that have only an address their stack of one frame. */
void profile_finish_batch(struct profile *profile, struct sample_batch *batch);

/* For a file that has added its samples up already. */
void profile_add_cost(struct profile *profile, struct stack_cost cost);

void profile_add_samples(struct profile *profile, const struct sample_batch *batch);

/* Demangles on first use: a report prints few of the functions that it knows. */
const char *profile_function_name(struct profile *profile, uint32_t function);

static inline struct module *profile_module(const struct profile *profile, uint32_t module)
{
    return profile->modules.items[module].module;
}

static inline const struct frame *location_frames(const struct profile *profile, const struct location *location)
{
    return profile->frames.items + location->first_frame;
}

/* The function that holds the code, whatever is inlined there. */
static inline uint32_t location_outer_function(const struct profile *profile, const struct location *location)
{
    return location_frames(profile, location)[location->frame_count - 1].function;
}

static inline const struct location *stack_leaf(const struct profile *profile, uint32_t stack)
{
    return &profile->locations.items[profile->stacks.nodes.items[stack].label];
}
