#include "fast_paths.h"

#include "emit_block.h"
#include "journal.h"
#include "routines.h"
#include "simulate.h"

enum {
    RUNS_IN_GATE = 16
};

/* See snippets.S. */
struct snippet {
    uint16_t size;
    uint8_t code[];
};

extern const struct snippet snippet_save_flags, snippet_save_r11, snippet_save_r10, snippet_restore_r10,
    snippet_restore, snippet_note_exit, snippet_mix_branch, snippet_mix_top_arc, snippet_jump_to_edge,
    snippet_check_target, snippet_check_branch, snippet_check_forward, snippet_check_call, snippet_check_jump,
    snippet_check_ordinary_frame, snippet_check_return, snippet_predict_target, snippet_push_call,
    snippet_compare_tail_calls, snippet_push_tail_call, snippet_reuse_frame, snippet_open_simulated, snippet_open_frame,
    snippet_close_simulated, snippet_close_frame, snippet_test_tail_calls, snippet_pop_frame,
    snippet_close_and_pop_frame, snippet_count_repeat;

struct target_check {
    uint8_t move[2];
    uint8_t target[8];
    uint8_t compare_and_jump[5];
    uint8_t other_edges[4];
};

/* Those up to HOLE_LAST_RELATIVE are offsets in the cache. The way to the gate is at 0. */
static uint32_t holes[HOLE_COUNT];
static const uint8_t *return_code;

static void put(struct code *code, const struct snippet *snippet)
{
    uint8_t *copy = code->next;
    emit_bytes(code, snippet->code, snippet->size);
    for (unsigned i = 0; i + sizeof(uint32_t) <= snippet->size; i++) {
        uint32_t word;
        __builtin_memcpy(&word, snippet->code + i, sizeof word);
        if (word >> 8 != HOLE_MARK || word % 256 >= HOLE_COUNT)
            continue;
        if (word % 256 <= HOLE_LAST_RELATIVE)
            patch_jump(copy + i, cache + holes[word % 256]);
        else
            __builtin_memcpy(copy + i, &holes[word % 256], sizeof word);
    }
}

static void set_wide_hole(unsigned hole, uint64_t value)
{
    holes[hole] = (uint32_t)value;
    holes[hole + 1] = (uint32_t)(value >> 32);
}

/* Each entry leads to a chain of the edges with that hash, which ends at the gate. */
static uint32_t *chain_of(const struct link *edge)
{
    return (uint32_t *)(cache + holes[HOLE_EDGE_TABLE]) + edge_hash(edge->key, edge->target);
}

static void emit_block_count(struct code *code, uint32_t counter, uint8_t instructions)
{
    emit_add(code, counter, 1);
    emit_add(code, STATE(totals.stripes), instructions);
}

static void emit_open_frame(void)
{
    if (settings_simulate(&launch.settings))
        put(&call_code, &snippet_open_simulated);
    put(&call_code, &snippet_open_frame);
}

static void emit_close_frame(void)
{
    if (settings_simulate(&launch.settings))
        put(&call_code, &snippet_close_simulated);
    put(&call_code, &snippet_close_frame);
}

/* The commonest paths do without R10, so they borrow it on their way to the gate. */
static void emit_slow_way(void)
{
    holes[HOLE_SLOW] = cache_offset(exit_code.next);
    put(&exit_code, &snippet_save_r10);
    emit_jump(&exit_code, ALWAYS, cache);
}

static void emit_shared_return(void)
{
    struct code *code = &call_code;
    return_code = code->next;
    holes[HOLE_BRANCH] = link_new((struct link){.kind = LINK_RETURN_TO_CALLER});
    emit_slow_way();
    put(code, &snippet_save_r11);
    put(code, &snippet_check_return);
    if (!settings_simulate(&launch.settings)) {
        put(code, &snippet_test_tail_calls);
        uint8_t *has_tail_calls = emit_jump(code, IF_NOT_EQUAL, code->next);
        put(code, &snippet_close_and_pop_frame);
        put(code, &snippet_restore);
        EMIT(code, 0xc3);
        patch_jump(has_tail_calls, code->next);
    }
    put(code, &snippet_save_r10);
    const uint8_t *next_frame = code->next;
    emit_close_frame();
    put(code, &snippet_test_tail_calls);
    put(code, &snippet_pop_frame);
    emit_jump(code, IF_NOT_EQUAL, next_frame);
    put(code, &snippet_restore_r10);
    put(code, &snippet_restore);
    EMIT(code, 0xc3);
}

void fast_paths_start(void)
{
    struct code way_to_gate = {cache + (routine_slow - routines_begin), cache + (routine_exit - routines_begin)};
    put(&way_to_gate, &snippet_note_exit);
    put(&way_to_gate, &snippet_restore_r10);
    put(&way_to_gate, &snippet_restore);
    emit_jump(&way_to_gate, ALWAYS, way_to_gate.limit);
    exit_code.limit -= sizeof(uint32_t) << EDGE_HASH_BITS;
    holes[HOLE_EDGE_TABLE] = cache_offset(exit_code.limit);
    holes[HOLE_FRAME_BYTES] = frame_bytes(&launch.settings);
    holes[HOLE_FRAME_BYTES_DOWN] = -frame_bytes(&launch.settings);
    emit_shared_return();
}

void emit_fast_return(const struct block_record *block)
{
    put(&block_code, &snippet_save_flags);
    emit_block_count(&block_code, block->counter, block->instruction_count);
    emit_jump(&block_code, ALWAYS, return_code);
}

void emit_fast_repeat(const struct block_record *block)
{
    holes[HOLE_COUNTER] = block->counter;
    put(&block_code, &snippet_count_repeat);
}

static void emit_tally(const struct link *branch)
{
    if (branch->kind < LINK_CALL)
        return;
    emit_block_count(&call_code, branch->counter, branch->instructions);
    if (!launch.settings.simulates_branches || branch->kind == LINK_CALL)
        return;
    const struct block_record *block = journal_record(branch->record);
    holes[HOLE_LAST_TARGET] = STATE(last_targets) + indirect_slot(block) * sizeof(uint64_t);
    holes[HOLE_COUNTER] = probe_counter(block, block->probe_count - 1) + sizeof(uint64_t);
    put(&call_code, &snippet_predict_target);
}

static void emit_tail_call(void)
{
    struct code *code = &call_code;
    put(code, &snippet_compare_tail_calls);
    uint8_t *has_room = emit_jump(code, IF_BELOW, code->next);
    emit_close_frame();
    put(code, &snippet_reuse_frame);
    uint8_t *is_replaced = emit_jump(code, ALWAYS, code->next);
    patch_jump(has_room, code->next);
    put(code, &snippet_push_tail_call);
    patch_jump(is_replaced, code->next);
    emit_open_frame();
}

static void emit_way_back(void)
{
    struct code *code = &call_code;
    put(code, &snippet_check_ordinary_frame);
    put(code, &snippet_test_tail_calls);
    uint8_t *has_no_frame = emit_jump(code, IF_EQUAL, code->next);
    emit_close_frame();
    put(code, &snippet_pop_frame);
    patch_jump(has_no_frame, code->next);
}

/* As gate.c and call_stack.c. Nothing changes until every check has passed. */
static void emit_bookkeeping(const struct link *branch, const struct link *edge, bool has_r10)
{
    struct code *code = &call_code;
    if (edge->kind == LINK_CALL || edge->kind == LINK_INDIRECT_CALL) {
        put(code, &snippet_check_call);
        emit_tally(branch);
        put(code, &snippet_push_call);
        emit_open_frame();
    } else if (edge->kind == LINK_FORWARD) {
        put(code, &snippet_check_forward);
        emit_tally(branch);
        emit_close_frame();
        put(code, &snippet_reuse_frame);
        emit_open_frame();
    } else if (edge->kind == LINK_BACK) {
        emit_way_back();
    } else {
        put(code, &snippet_check_jump);
        if (edge->arc)
            put(code, &snippet_check_ordinary_frame);
        emit_tally(branch);
        if (edge->arc)
            emit_tail_call();
    }
    if (has_r10)
        put(code, &snippet_restore_r10);
    put(code, &snippet_restore);
}

static void emit_entry(struct link *branch, bool is_direct)
{
    branch->fast_path = cache_offset(call_code.next);
    if (is_direct)
        emit_store(&call_code, STATE(spill), RCX);
    put(&call_code, &snippet_save_flags);
    put(&call_code, &snippet_save_r11);
}

static void emit_direct(struct link *link)
{
    emit_entry(link, true);
    if (link->kind == LINK_CALL)
        emit_slow_way();
    else
        put(&call_code, &snippet_save_r10);
    emit_bookkeeping(link, link, link->kind != LINK_CALL);
    emit_linked_jump(&call_code, ALWAYS, block_with_id(link->block), LINK_ONWARD, link->target);
}

static void emit_look_up(const struct link *branch)
{
    put(&call_code, &snippet_save_r10);
    put(&call_code, branch->kind == LINK_FORWARD ? &snippet_mix_top_arc : &snippet_mix_branch);
    put(&call_code, &snippet_jump_to_edge);
}

static void emit_edge(const struct link *branch, struct link *edge, uint32_t other_edges, bool is_looked_up)
{
    edge->fast_path = cache_offset(call_code.next);
    holes[HOLE_OTHER_EDGES] = other_edges;
    put(&call_code, &snippet_check_target);
    if (is_looked_up)
        put(&call_code, &snippet_check_branch);
    emit_bookkeeping(branch, edge, is_looked_up);
    emit_jump(&call_code, ALWAYS, cache + edge->code);
}

/* Most indirect calls have one target, which is therefore tried before any look-up. */
static void emit_indirect(struct link *branch, struct link *edge)
{
    if (!branch->fast_path && branch->kind == LINK_INDIRECT_CALL) {
        uint32_t look_up = cache_offset(call_code.next);
        emit_look_up(branch);
        emit_slow_way();
        emit_entry(branch, false);
        emit_edge(branch, edge, look_up, false);
        return;
    }
    if (!branch->fast_path) {
        emit_entry(branch, false);
        emit_look_up(branch);
    }
    emit_edge(branch, edge, *chain_of(edge), true);
    PUBLISH(*chain_of(edge), edge->fast_path);
}

static void emit_fast_path(struct link *branch, struct link *edge)
{
    cache_check_room();
    holes[HOLE_SLOW] = 0;
    holes[HOLE_BRANCH] = link_id(branch);
    holes[HOLE_LINK] = link_id(edge);
    holes[HOLE_ARC] = edge->arc;
    holes[HOLE_CALLEE] = edge->callee;
    holes[HOLE_TOP_ARC] = edge->key - 1;
    set_wide_hole(HOLE_TARGET, edge->target);
    set_wide_hole(HOLE_RETURN, edge->return_address);
    if (edge == branch)
        emit_direct(branch);
    else
        emit_indirect(branch, edge);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    patch_jump(cache + branch->code, cache + branch->fast_path);
}

void fast_path_consider(struct link *branch, struct link *edge)
{
    if (edge->fast_path || edge->toggles || edge->needs_gate || edge->runs++ < RUNS_IN_GATE)
        return;
    lock();
    if (!edge->fast_path && !edge->needs_gate)
        emit_fast_path(branch, edge);
    unlock();
}

void fast_path_forget(const struct link *edge)
{
    if (!edge->fast_path)
        return;
    struct target_check *check = (struct target_check *)(cache + edge->fast_path);
    check->target[7] = 0x5a; /* no address is like that */
    if (*chain_of(edge) == edge->fast_path)
        PUBLISH(*chain_of(edge), cache_offset(jump_destination(check->other_edges)));
}
