/* Unwinds a call by the rules that hotlens gives, along the thread's tree of stacks. */
#include "probes.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <ucontext.h>

enum {
    MAX_FRAMES = 1024,     /* between two traced calls */
    SPARE_NODES = 1 << 20, /* for roots, functions and their callers, once the rest is used up */
    MAX_FRAME_BYTES = 1 << 28,
};

_Atomic uint64_t stub_destinations[STUB_COUNT];

static uint32_t id_of(const struct call_node *node)
{
    return (uint32_t)(node - calls_memory->nodes);
}

static struct call_node *new_node(uint32_t limit)
{
    uint32_t id = calls_memory->node_count < limit ? ++calls_memory->node_count : MAX_CALL_NODES;
    return id < MAX_CALL_NODES ? &calls_memory->nodes[id] : NULL;
}

static void describe_thread(void *context)
{
    struct calling_thread *thread = context;
    thread->pid = (uint32_t)getpid();
    thread->tid = (uint32_t)gettid();
    prctl(PR_GET_NAME, thread->name);
    memcpy(thread->process, thread->tid == thread->pid ? thread->name : process_name, sizeof thread->process);
}

struct call_node *stack_new_root(void)
{
    uint32_t thread = calls_memory->thread_count < MAX_CALLING_THREADS ? calls_memory->thread_count++ : UINT32_MAX;
    struct call_node *root = thread < MAX_CALLING_THREADS ? new_node(MAX_CALL_NODES) : NULL;
    if (root) {
        root->site = thread;
        run_aside(describe_thread, &calls_memory->threads[thread]);
    }
    return root;
}

struct site_question {
    uint32_t binary, answer;
    uint64_t address;
};

static void ask_for_site(void *context)
{
    struct site_question *question = context;
    question->answer = ask(question->binary, question->address, "", 0);
}

static void find_site(struct call_node *node)
{
    uint32_t binary;
    uint64_t bias;
    node->step.kind = STACK_CUT_GENERATED_CODE;
    if (!module_around(node->key & ~ADDRESS_IS_EXACT, &binary, &bias))
        return;
    uint64_t address = node->key - bias;
    uint32_t id = calls_memory->site_buckets[bucket_of(address, binary)];
    while (id && (calls_memory->sites[id].address != address || calls_memory->sites[id].binary != binary))
        id = calls_memory->sites[id].next;
    struct site_question question = {binary, id, address};
    if (!id && binary)
        calls_excuse(ask_for_site, &question);
    node->site = question.answer;
    node->step = node->site ? calls_memory->sites[node->site].step : (struct step){.kind = STACK_CUT_NO_BINARY};
}

static struct call_node *add_child(const struct call_node *node, uint64_t key, _Atomic uint32_t *bucket)
{
    bool is_vital = !node->parent || !calls_memory->nodes[node->parent].parent;
    struct call_node *child = new_node(is_vital ? MAX_CALL_NODES : MAX_CALL_NODES - SPARE_NODES);
    if (!child) {
        calls_memory->mishaps[MISHAP_FULL]++;
        return NULL;
    }
    child->key = key;
    child->parent = id_of(node);
    if (!(key & KEY_IS_LINK))
        find_site(child);
    child->next = *bucket;
    while (!atomic_compare_exchange_weak(bucket, &child->next, id_of(child)))
        continue;
    return child;
}

struct call_node *stack_find_child(struct call_node *node, uint64_t key)
{
    struct call_node *nodes = calls_memory->nodes;
    _Atomic uint32_t *bucket = &calls_memory->node_buckets[node_bucket_of(key, id_of(node))];
    uint32_t id = *bucket;
    while (id && (nodes[id].key != key || nodes[id].parent != id_of(node)))
        id = nodes[id].next;
    struct call_node *child = id ? &nodes[id] : add_child(node, key, bucket);
    if (child)
        node->recent_child = id_of(child);
    return child;
}

struct frame {
    uint64_t address; /* 0 past the last */
    uint64_t sp, fp, link;
};

static struct frame leave_handler(uint64_t sp)
{
#ifdef __x86_64__
    const uint64_t *registers = (const uint64_t *)((const ucontext_t *)sp)->uc_mcontext.gregs;
    return (struct frame){registers[REG_RIP] | ADDRESS_IS_EXACT, registers[REG_RSP], registers[REG_RBP], 0};
#else
    const mcontext_t *context = &((const ucontext_t *)(sp + sizeof(siginfo_t)))->uc_mcontext;
    return (struct frame){context->pc | ADDRESS_IS_EXACT, context->sp, context->regs[29], context->regs[30]};
#endif
}

/* With branches, which the processor predicts, so that a frame need not wait for the one before. */
static inline uint64_t evaluate(const struct frame *frame, uint64_t cfa, const struct step *step, enum step_part part)
{
    uint64_t offset = (uint64_t)(int64_t)step->offsets[part];
    unsigned base = step->bases[part];
    if (part == STEP_CFA && __builtin_expect(base == BASE_SP, 1))
        return frame->sp + offset;
    if (part == STEP_FP && __builtin_expect(base == BASE_FP, 1))
        return frame->fp + offset;
    if (part != STEP_CFA && __builtin_expect(base == (BASE_CFA | BASE_IS_LOADED), 1))
        return *(const uint64_t *)(cfa + offset);
    uint64_t value = (uint64_t[BASE_COUNT]){frame->sp, frame->fp, frame->link, cfa}[base & BASE_MASK] + offset;
    return base & BASE_IS_LOADED ? *(const uint64_t *)value : value;
}

static inline struct frame take_step(struct frame frame, const struct step *step)
{
    struct frame last = {.sp = frame.sp};
    if (__builtin_expect(step->kind != STEP_BY_RULE, 0))
        return step->kind == STEP_OUT_OF_HANDLER ? leave_handler(frame.sp) : last;
    /* A frame pointer that is none must not be followed. */
    if (step->bases[STEP_CFA] == (BASE_FP | BASE_IS_LOADED) && frame.fp - frame.sp > MAX_FRAME_BYTES)
        return last;
    uint64_t cfa = evaluate(&frame, 0, step, STEP_CFA);
    if (cfa - frame.sp > MAX_FRAME_BYTES)
        return last;
    return (struct frame){without_signature(evaluate(&frame, cfa, step, STEP_RETURN)) & (KEY_IS_LINK - 1), cfa,
                          evaluate(&frame, cfa, step, STEP_FP), 0};
}

struct stack_walk stack_walk(struct call_node *function, uint64_t cfa, uint64_t return_address, uint64_t frame_pointer)
{
    struct frame frame = {return_address, cfa, frame_pointer, 0};
    struct call_node *caller = stack_child(function, return_address);
    struct call_node *node = function;
    struct call_node *next = caller;
    for (unsigned depth = 0; next && depth < MAX_FRAMES; depth++) {
        node = next;
        frame = take_step(frame, &node->step);
        next = frame.address && !is_stub(frame.address) ? stack_child(node, frame.address) : NULL;
    }
    return (struct stack_walk){node, caller, frame.sp, is_stub(frame.address)};
}

static void publish_detour(uint64_t stub, uint64_t destination)
{
    for (unsigned probe = 0; probe < DETOUR_PROBES; probe++) {
        struct detour *detour = detour_at(calls_memory, stub, probe);
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&detour->stub, &found, stub))
            detour->destination = destination;
        else if (found == stub && detour->destination != destination)
            detour->destination = 0;
        if (!found || found == stub)
            return;
    }
}

/* Neighbours stay neighbours, so few pages are touched. */
const char *stack_assign_stub(struct call_node *caller)
{
    enum {
        PROBES = 512
    };
    for (uint64_t probe = 0; probe < PROBES; probe++) {
        uint32_t index = (caller->key / 32 + probe * (probe + 1) / 2) % STUB_COUNT;
        const char *stub = stubs + (size_t)index * STUB_BYTES;
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&stub_destinations[index], &found, caller->key) &&
            calls_memory->wants_detours)
            publish_detour((uint64_t)stub + STUB_RETURN_OFFSET, caller->key);
        if (!found || found == caller->key) {
            caller->stub = index + 1;
            return stub;
        }
    }
    return NULL;
}
