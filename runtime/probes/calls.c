/* A thread's traced calls in progress. Each is a zone, and adds to the node of its stack. */
#include "base/clock.h"
#include "probes.h"

#include <string.h>
#include <sys/mman.h>

enum {
    FIRST_CALLS = 24,
    MAX_CALLS = 1 << 24,
    DISTINCT_LEVELS = 8, /* of a function inside itself: a branching recursion would have a stack for each call */
};

struct open_call {
    uint64_t cfa; /* which a function shares with those that it jumps to */
    uint64_t start_ticks, inner_ticks;
    uint32_t node;
    uint32_t outer_node;
    hl_id name;
    uint16_t level;
    bool is_inherited; /* from the parent of a fork, whose time it is */
};

static THREAD_LOCAL struct {
    uint64_t era;
    struct call_node *root;
    struct open_call *calls;
    uint32_t depth, room;
    uint32_t pid;
    struct open_call first_calls[FIRST_CALLS];
} thread;

_Atomic uint64_t *era;
static pthread_key_t exit_key;
static _Atomic bool is_off;

static uint64_t ticks_now(void)
{
    return trace_memory->uses_counter ? hl_counter_() : clock_now_ns();
}

static void record_aside(void *context)
{
    uint64_t *code_then_ticks = context;
    if (is_hotlens_gone() && !atomic_exchange(&is_off, true))
        modules_restore();
    uint64_t before = ticks_now();
    hl_record_slowly_((uint32_t)*code_then_ticks);
    uint64_t after = ticks_now();
    *code_then_ticks = *code_then_ticks & HL_END_ ? before : after;
}

/* As hl_record_(), but it returns the time. */
static inline uint64_t record(uint32_t code)
{
    struct hl_cursor_ *cursor = hl_cursor_;
    if (__builtin_expect(cursor != NULL, 1)) {
        uint64_t ticks = hl_counter_();
        uintptr_t room = hl_reserve_(cursor, sizeof ticks);
        if (__builtin_expect((room & HL_ROOM_MASK_) != 0, 1)) {
            __atomic_store_n((uint64_t *)room, ticks << HL_TIME_SHIFT_ | code, __ATOMIC_RELEASE);
            return ticks;
        }
    }
    uint64_t code_then_ticks = code;
    run_aside(record_aside, &code_then_ticks);
    return code_then_ticks;
}

static inline struct open_call *top_call(void)
{
    return &thread.calls[thread.depth - 1];
}

static void run_in_own_zone(void *context)
{
    const struct errand *errand = context;
    HL_ZONE_ID(thread.depth ? HL_ID("[hotlens]") : 0);
    uint64_t start_ticks = ticks_now();
    errand->action(errand->context);
    if (thread.depth)
        top_call()->inner_ticks += ticks_now() - start_ticks;
}

void calls_excuse(void (*action)(void *context), void *context)
{
    run_aside(run_in_own_zone, &(struct errand){action, context});
}

/* pthread_exit() stops unwinding just short of the stub of the thread's start function. */
static void end_thread(__attribute__((unused)) void *context)
{
    uint8_t before = activity;
    calls_end_below(UINT64_MAX);
    activity = ASIDE;
    if (thread.room == MAX_CALLS)
        munmap(thread.calls, MAX_CALLS * sizeof *thread.calls);
    thread.room = 0;
    activity = before;
}

static void await_exit(__attribute__((unused)) void *context)
{
    pthread_setspecific(exit_key, &thread);
}

static void add_room(__attribute__((unused)) void *context)
{
    void *calls = mmap(NULL, MAX_CALLS * sizeof *thread.calls, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (calls == MAP_FAILED)
        return;
    thread.calls = memcpy(calls, thread.first_calls, sizeof thread.first_calls);
    thread.room = MAX_CALLS;
}

static bool make_room(void)
{
    if (!thread.room) {
        thread.calls = thread.first_calls;
        thread.room = FIRST_CALLS;
        run_aside(await_exit, NULL);
    } else if (thread.room == FIRST_CALLS) {
        run_aside(add_room, NULL);
    }
    return thread.depth < thread.room;
}

static void enter_era(void)
{
    static _Atomic uint64_t forks;
    atomic_compare_exchange_strong(era, &(uint64_t){0}, (atomic_fetch_add(&forks, 1) + 1) << 32);
    thread.era = *era;
    thread.root = stack_new_root();
    uint32_t pid = thread.root ? calls_memory->threads[thread.root->site].pid : 0;
    for (uint32_t i = 0; pid != thread.pid && i < thread.depth; i++)
        thread.calls[i].is_inherited = true;
    thread.pid = pid;
}

static inline void end_top_call(void)
{
    struct open_call *call = top_call();
    uint64_t ticks = record(call->name | HL_END_) - call->start_ticks;
    if (__builtin_expect(thread.era != *era, 0))
        enter_era();
    if (!call->is_inherited && (int64_t)(ticks - call->inner_ticks) > 0)
        calls_memory->nodes[call->node].own_ticks += ticks - call->inner_ticks;
    if (--thread.depth)
        call[-1].inner_ticks += ticks;
}

/* The depth at which the innermost call with this CFA is on top, or 0. */
static inline uint32_t find_call(uint64_t cfa)
{
    uint32_t depth = thread.depth;
    while (depth && thread.calls[depth - 1].cfa != cfa)
        depth--;
    return depth;
}

/* For calls that a switch of stacks, or a jump that we did not see, has left behind. */
static inline void abandon_above(uint32_t depth)
{
    while (__builtin_expect(thread.depth > depth, 0)) {
        calls_memory->mishaps[MISHAP_LEFT]++;
        end_top_call();
    }
}

static inline void begin_call(const struct probe *probe, uint64_t cfa, struct call_node *node, bool is_enclosed)
{
    struct open_call *call = &thread.calls[thread.depth];
    *call = (struct open_call){.cfa = cfa, .name = probe->name};
    if (is_enclosed) {
        const struct open_call *outer = call - 1;
        call->level = outer->name == probe->name ? outer->level + (outer->level < DISTINCT_LEVELS) : 0;
        call->outer_node = call->level < DISTINCT_LEVELS ? outer->node : outer->outer_node;
        struct call_node *link = stack_child(node, KEY_IS_LINK | call->outer_node);
        node = link ? link : node;
    }
    node->calls++;
    call->node = (uint32_t)(node - calls_memory->nodes);
    thread.depth++;
    call->start_ticks = record(probe->name | HL_BEGIN_);
}

/* A traced function has jumped here, and its stub will end both. Round a cycle of such jumps, each function's call ends
 * when the next one of it begins. */
static void enter_by_jump(const struct probe *probe, uint64_t cfa, struct call_node *function)
{
    if (top_call()->name == probe->name)
        return; /* a loop */
    uint32_t depth = thread.depth;
    while (depth && thread.calls[depth - 1].cfa == cfa && thread.calls[depth - 1].name != probe->name)
        depth--;
    if (!depth || thread.calls[depth - 1].cfa != cfa) {
        begin_call(probe, cfa, function, true);
        return;
    }
    while (thread.depth >= depth)
        end_top_call();
    struct open_call *again = &thread.calls[thread.depth++];
    calls_memory->nodes[again->node].calls += !again->is_inherited;
    again->inner_ticks = 0;
    again->start_ticks = record(probe->name | HL_BEGIN_);
}

static inline const char *drop_call(void)
{
    trace_memory->dropped += 2;
    return NULL;
}

static inline const char *enter(const struct probe *probe, uint64_t cfa, uint64_t return_address,
                                uint64_t frame_pointer)
{
    if (__builtin_expect(thread.era != *era || !thread.era, 0))
        enter_era();
    bool has_room = thread.root && (thread.depth < thread.room || make_room());
    struct call_node *function = has_room ? stack_child(thread.root, probe->key) : NULL;
    if (!function)
        return drop_call();
    if (__builtin_expect(is_stub(return_address), 0)) {
        uint32_t depth = find_call(cfa);
        if (depth) {
            abandon_above(depth);
            enter_by_jump(probe, cfa, function);
            return NULL;
        }
        return_address = stub_destinations[(return_address - (uint64_t)stubs) / STUB_BYTES];
    }

    struct stack_walk walk = stack_walk(function, cfa, return_address, frame_pointer);
    if (!walk.caller)
        return drop_call();
    /* A virtual machine looks its frames up by their return addresses. */
    if (walk.caller->step.kind == STACK_CUT_GENERATED_CODE) {
        calls_memory->mishaps[MISHAP_GENERATED]++;
        return NULL;
    }
    const char *stub =
        walk.caller->stub ? stubs + (size_t)(walk.caller->stub - 1) * STUB_BYTES : stack_assign_stub(walk.caller);
    if (!stub)
        return drop_call();
    uint32_t depth = walk.has_met_stub ? find_call(walk.cfa) : 0;
    bool is_enclosed = depth;
    if (!is_enclosed)
        for (depth = thread.depth; depth && thread.calls[depth - 1].cfa <= walk.cfa;)
            depth--;
    abandon_above(depth);
    begin_call(probe, cfa, walk.node, is_enclosed);
    return stub;
}

const char *call_enter(const struct probe *probe, uint64_t cfa, uint64_t return_address, uint64_t frame_pointer)
{
    if (__builtin_expect(activity != IN_PROGRAM || !probe->name || is_off, 0)) {
        if (!probe->name && !is_off)
            calls_excuse(modules_update, NULL);
        return activity == IN_PROBE ? drop_call() : NULL;
    }
    activity = IN_PROBE;
    atomic_signal_fence(memory_order_seq_cst);
    const char *stub = enter(probe, cfa, without_signature(return_address), frame_pointer);
    atomic_signal_fence(memory_order_seq_cst);
    activity = IN_PROGRAM;
    return stub;
}

/* There is no such call if it was abandoned, or returns for a second time as setjmp() does. */
void call_leave(uint64_t cfa)
{
    if (activity != IN_PROGRAM)
        return;
    activity = IN_PROBE;
    atomic_signal_fence(memory_order_seq_cst);
    uint32_t depth = find_call(cfa);
    if (depth)
        abandon_above(depth);
    while (thread.depth && top_call()->cfa == cfa)
        end_top_call();
    atomic_signal_fence(memory_order_seq_cst);
    activity = IN_PROGRAM;
}

_Unwind_Reason_Code call_unwind(__attribute__((unused)) int version, _Unwind_Action actions)
{
    if (actions & _UA_CLEANUP_PHASE && thread.depth)
        call_leave(top_call()->cfa);
    return _URC_CONTINUE_UNWIND;
}

/* Whatever the thread was doing, a handler may have interrupted it for good. */
void calls_end_below(uint64_t stack_pointer)
{
    activity = IN_PROBE;
    atomic_signal_fence(memory_order_seq_cst);
    while (thread.depth && top_call()->cfa <= stack_pointer)
        end_top_call();
    atomic_signal_fence(memory_order_seq_cst);
    activity = IN_PROGRAM;
}

void calls_start(void)
{
    pthread_key_create(&exit_key, end_thread);
}

/* exit() never returns to its callers. */
__attribute__((destructor)) static void end_all_calls(void)
{
    calls_end_below(UINT64_MAX);
}
