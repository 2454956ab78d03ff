#include "formats/perf/stacks.h"

#include "model/naming.h"

enum {
    PREFETCHED_STACK_BYTES = 3072,
    CACHE_LINE = 64,
};

static bool attr_has_call_branches(const struct perf_event_attr *attr)
{
    return (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) && (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

bool attr_has_stacks(const struct perf_event_attr *attr)
{
    return (attr->sample_type & PERF_SAMPLE_CALLCHAIN) || attr_copies_stack(attr) || attr_has_call_branches(attr);
}

static uint32_t flags_of_mode(uint16_t cpu_mode)
{
    return cpu_mode == PERF_RECORD_MISC_KERNEL                                                 ? FRAME_IN_KERNEL
           : cpu_mode == PERF_RECORD_MISC_USER || cpu_mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN ? 0
                                                                                               : FRAME_ELSEWHERE;
}

static void add_frame(struct stack_builder *builder, uint64_t address, uint32_t flags)
{
    vec_push(&builder->frames, (struct raw_frame){address, flags});
}

/* The address after a context marker is that of an instruction; the others follow calls. */
static uint32_t gather_chain(struct stack_builder *builder, const struct perf_sample *sample, size_t length)
{
    uint32_t flags = flags_of_mode(sample->cpu_mode);
    for (size_t i = 0; sample->chain && i < length; i++) {
        uint64_t entry = perf_sample_chain_entry(sample, i);
        if (is_context_marker(entry)) {
            i += entry == CONTEXT_USER_DEFERRED; /* a cookie follows */
            flags = entry == PERF_CONTEXT_KERNEL ? FRAME_IN_KERNEL : entry == PERF_CONTEXT_USER ? 0 : FRAME_ELSEWHERE;
        } else if (is_cut_marker(entry)) {
            return (uint32_t)(entry - CUT_MARKER);
        } else if (entry) {
            add_frame(builder, entry, flags);
            flags |= builder->callers_are_exact ? 0 : FRAME_IS_CALLER;
        }
    }
    return builder->chains_are_checked ? STACK_COMPLETE : ROOT_AS_RECORDED;
}

static uint32_t gather_unwound(struct stack_builder *builder, const struct perf_event_attr *attr,
                               const struct perf_sample *sample, struct task *task)
{
    /* The copy is not in the cache, and the unwinder's loads would each wait for the one before. */
    for (size_t offset = 0; offset < MIN(sample->stack_size, PREFETCHED_STACK_BYTES); offset += CACHE_LINE)
        __builtin_prefetch(sample->stack + offset);
    gather_chain(builder, sample, perf_sample_kernel_chain_length(sample));
    if (!builder->unwound)
        builder->unwound = g_new(struct unwound_stack, 1);
    struct unwound_stack *stack = builder->unwound;
    struct code_finder finder = address_space_code_finder(&task->process->space);
    perf_sample_unwind(attr, sample, builder->arch, &finder, stack);
    for (size_t i = 0; i < stack->depth; i++)
        add_frame(builder, stack->addresses[i], stack->is_exact[i] ? 0 : FRAME_IS_CALLER);
    return stack->end;
}

/* The branch record holds the calls that have not returned, latest first. */
static uint32_t gather_branches(struct stack_builder *builder, const struct perf_sample *sample)
{
    size_t kernel_length = perf_sample_kernel_chain_length(sample);
    gather_chain(builder, sample, MIN(kernel_length + 2, sample->chain_length));
    if (!builder->frames.count)
        add_frame(builder, sample->ip, flags_of_mode(sample->cpu_mode));
    for (size_t i = 0; i < sample->branch_count; i++)
        add_frame(builder, load_u64(sample->branches + i * sizeof(struct perf_branch_entry)), 0);
    return ROOT_AS_RECORDED;
}

uint32_t stack_builder_gather(struct stack_builder *builder, const struct perf_event_attr *attr,
                              const struct perf_sample *sample, struct task *task)
{
    builder->frames.count = 0;
    uint32_t root = ROOT_NO_STACK;
    /* simpleperf keeps the fields of a stack copy, empty, after it has unwound it. */
    bool has_user_chain = sample->chain && perf_sample_kernel_chain_length(sample) + 1 < sample->chain_length;
    if (builder->skips_stacks && sample->ip)
        root = ROOT_NO_STACK;
    else if (attr_has_call_branches(attr))
        root = gather_branches(builder, sample);
    else if (attr_copies_stack(attr) && (sample->stack_size || !has_user_chain))
        root = gather_unwound(builder, attr, sample, task);
    else if (sample->chain)
        root = gather_chain(builder, sample, sample->chain_length);

    /* With precise events the sample's address is better than the chain's, which is where the interrupt landed. */
    struct raw_frame leaf = {sample->ip, flags_of_mode(sample->cpu_mode)};
    if (!builder->frames.count)
        add_frame(builder, leaf.address, leaf.flags);
    else if (sample->ip && (builder->frames.items[0].flags & ~FRAME_IS_CALLER) == leaf.flags)
        builder->frames.items[0] = leaf;
    else if (sample->ip) {
        add_frame(builder, 0, 0);
        memmove(builder->frames.items + 1, builder->frames.items, (builder->frames.count - 1) * sizeof leaf);
        builder->frames.items[0] = leaf;
    }
    return root;
}

static inline struct module *resolve(struct machine *machine, struct task *task, struct raw_frame frame,
                                     uint64_t *address)
{
    *address = frame.address - (frame.flags & FRAME_IS_CALLER);
    if (frame.flags & FRAME_ELSEWHERE)
        return machine->modules->unknown;
    bool in_kernel = frame.flags & FRAME_IN_KERNEL;
    const struct mapping *mapping =
        address_space_find(in_kernel ? &machine->kernel_space : &task->process->space, *address);
    if (!mapping)
        return in_kernel ? machine->modules->kernel : machine->modules->unknown;
    *address += mapping->module_address - mapping->start;
    return mapping->module;
}

struct module *stack_builder_find_leaf(struct stack_builder *builder, const struct perf_sample *sample,
                                       struct task *task, uint64_t *module_address)
{
    struct raw_frame leaf =
        sample->ip ? (struct raw_frame){sample->ip, flags_of_mode(sample->cpu_mode)} : builder->frames.items[0];
    return resolve(builder->machine, task, leaf, module_address);
}

static inline uint32_t locate(struct stack_builder *builder, struct task *task, struct raw_frame frame,
                              uint64_t time_ns, bool *may_change)
{
    uint64_t address;
    struct module *module = resolve(builder->machine, task, frame, &address);
    bool is_caller = frame.flags & FRAME_IS_CALLER;
    if (G_LIKELY(module->kind != MODULE_GENERATED))
        return profile_location_id(builder->profile, module, address, is_caller);
    *may_change = true;
    return profile_generated_location_id(builder->profile, module, address, is_caller, time_ns);
}

/* A thread's stack mostly begins like its previous one, and that part needs no look-ups. */
static size_t shared_callers(struct stack_builder *builder, struct task *task, uint32_t root)
{
    if (task->recent_root != root || task->recent_version != builder->machine->map_version)
        return 0;
    const struct raw_frame *outermost = builder->frames.items + builder->frames.count - 1;
    const struct recent_frame *recent = task->recent_stack.items;
    size_t limit = MIN(builder->frames.count - 1, task->recent_stack.count);
    size_t shared = 0;
    while (shared < limit && recent[shared].address == (outermost - shared)->address &&
           recent[shared].flags == (outermost - shared)->flags)
        shared++;
    return shared;
}

uint32_t stack_builder_intern(struct stack_builder *builder, uint32_t root, struct task *task, uint64_t time_ns,
                              bool keeps_callers)
{
    struct profile *profile = builder->profile;
    const struct raw_frame *frames = builder->frames.items;
    uint32_t node = root;
    bool may_change = false;
    if (builder->frames.count > 1) {
        size_t shared = shared_callers(builder, task, root);
        task->recent_stack.count = shared;
        task->recent_root = root;
        task->recent_version = builder->machine->map_version;
        if (shared)
            node = task->recent_stack.items[shared - 1].node;
        for (size_t i = builder->frames.count - 1 - shared; i > 0; i--) {
            uint32_t location = locate(builder, task, frames[i], time_ns, &may_change);
            if (keeps_callers)
                node = path_tree_child(&profile->stacks, node, location);
            if (!may_change)
                vec_push(&task->recent_stack, (struct recent_frame){frames[i].address, frames[i].flags, node});
        }
    }
    return path_tree_child(&profile->stacks, node, locate(builder, task, frames[0], time_ns, &may_change));
}

void stack_builder_add_branches(struct stack_builder *builder, const struct perf_event_attr *attr,
                                const struct perf_sample *sample, struct task *task, struct branch_sites *sites)
{
    for (size_t i = 0; i < sample->branch_count && !attr_has_call_branches(attr); i++) {
        struct perf_branch_entry entry;
        memcpy(&entry, sample->branches + i * sizeof entry, sizeof entry);
        if (!entry.from) /* an unused slot, or a kernel address that was hidden */
            continue;
        struct raw_frame frame = {entry.from, entry.from >> 63 ? FRAME_IN_KERNEL : 0};
        branch_sites_add(sites, locate(builder, task, frame, sample->time_ns, &(bool){false}),
                         entry.mispred || entry.predicted, entry.mispred);
    }
}

void stack_builder_clear(struct stack_builder *builder)
{
    vec_clear(&builder->frames);
    g_clear_pointer(&builder->unwound, g_free);
}
