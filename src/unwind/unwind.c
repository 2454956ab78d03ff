/* The walk from a sample to its thread's entry point. A caller is added only once it has been checked. */
#include "unwind/unwind.h"

#include "unwind/skid.h"
#include "unwind/table.h"

enum {
    /* With a copy this small, the user has asked for frame pointers and the walk is meant to rest on them. */
    SMALL_COPY_SIZE = 4096,
    /* A signal frame, with the largest vector state, is smaller. */
    MAX_SIGNAL_FRAME_SIZE = 128 * 1024,
    RED_ZONE_SIZE = 128, /* a leaf may keep data below the stack pointer, where the kernel does not copy */
    MAX_STACK_SIZE = 1 << 30,
    JVM_LEAF_ROOM = 24, /* a small method lowers the stack pointer by this before it saves the frame pointer */
};

struct frame {
    uint64_t pc;
    bool is_exact;
    struct unwind_table *table;
    uint64_t file_offset;
    const struct frame_rule *rule; /* NULL without a table */
    bool is_generated;
};

/* The kernel's walk is followed in step from the first frame, so that it is known which entry belongs to which frame.
 */
struct chain {
    bool is_in_step;
    bool has_left_copy; /* from then on the frame pointer's value is not known */
    uint64_t fp;        /* the record that gave the entry `next` */
    size_t next;
};

struct walk {
    const struct unwind_sample *sample;
    const struct code_finder *finder;
    const struct architecture *architecture;
    struct snapshot snapshot;
    struct code_region region; /* the last one found */
    struct chain chain;
    struct frame frame;
    uint64_t frame_bottom; /* nothing of this frame lies lower */
    uint64_t precise_pc;   /* the sampled instruction, unless the kernel's walk began at it; else 0 */
    bool is_on_other_stack;
    bool trusts_generated_code;
};

static const struct architecture *architecture_of(enum unwind_arch arch)
{
    return arch == UNWIND_X86_64 ? &architecture_x86_64 : arch == UNWIND_AARCH64 ? &architecture_aarch64 : NULL;
}

uint64_t unwind_register_mask(enum unwind_arch arch)
{
    const struct architecture *architecture = architecture_of(arch);
    return architecture ? architecture->sample_mask : 0;
}

/* Finding and checking frames */

static inline bool find_region(struct walk *walk, uint64_t address)
{
    if (address - walk->region.start < walk->region.end - walk->region.start)
        return true;
    struct code_region region = {0};
    if (!walk->finder->find(walk->finder->context, address, &region))
        return false;
    walk->region = region;
    return true;
}

/* A signed pointer has its signature above the address, which has 48 bits on most kernels and 39 on phones. */
static inline bool find_code(struct walk *walk, uint64_t *pc, bool is_exact)
{
    if (walk->architecture->link == NO_REGISTER || is_exact)
        return find_region(walk, *pc - !is_exact);
    *pc &= (UINT64_C(1) << 48) - 1;
    if (find_region(walk, *pc - 1))
        return true;
    *pc &= (UINT64_C(1) << 39) - 1;
    return walk->snapshot.stack_address >> 39 == 0 && find_region(walk, *pc - 1);
}

/* False unless a thread can be at `pc`, or return to it. */
static inline bool find_frame(struct walk *walk, uint64_t pc, bool is_exact, struct frame *frame)
{
    if (!find_code(walk, &pc, is_exact))
        return false;
    const struct detours *detours = &walk->finder->detours;
    uint64_t real = G_UNLIKELY(detours->follow) && !is_exact ? detours->follow(detours->context, pc) : 0;
    pc = real ? real : pc;
    if (real && !find_code(walk, &pc, false))
        return false;
    struct unwind_table *table = walk->region.table;
    *frame = (struct frame){.pc = pc, .is_exact = is_exact, .is_generated = walk->region.generated};
    if (!table || table->architecture != walk->architecture)
        return true;
    frame->table = table;
    frame->file_offset = pc - walk->region.start + walk->region.file_offset;
    frame->rule = unwind_table_rule(table, frame->file_offset, is_exact ? QUERY_EXACT : QUERY_RETURN_ADDRESS);
    return frame->rule->is_plausible;
}

static bool is_return_address(struct walk *walk, uint64_t value)
{
    struct frame frame;
    return find_frame(walk, value, false, &frame);
}

static bool is_in_red_zone(const struct walk *walk, uint64_t address)
{
    return walk->snapshot.stack_address - address - 1 < RED_ZONE_SIZE;
}

/* Why memory that the walk needs is not there. */
static enum stack_end explain_miss(const struct walk *walk, uint64_t address)
{
    if (walk->is_on_other_stack)
        return STACK_CUT_OTHER_STACK;
    if (!walk->snapshot.stack_words_end || is_in_red_zone(walk, address))
        return STACK_CUT_UNREADABLE;
    if (address - walk->snapshot.stack_address >= MAX_STACK_SIZE)
        return STACK_CUT_BAD_FRAME;
    return walk->sample->stack_is_whole ? STACK_CUT_UNREADABLE : STACK_CUT_COPY_TOO_SMALL;
}

static inline uint64_t chain_entry(const struct walk *walk)
{
    return load_u64(walk->sample->fp_chain + walk->chain.next * 8);
}

/* Called on arriving in the caller. A frame that changed the frame pointer must be the kernel's next one. */
static inline void keep_chain_in_step(struct walk *walk, bool left_signal_frame)
{
    struct chain *chain = &walk->chain;
    unsigned fp = walk->architecture->fp;
    if (!chain->is_in_step || (snapshot_knows(&walk->snapshot, fp) && walk->snapshot.registers[fp] == chain->fp))
        return;
    /* AArch64's signal frame holds a record of the interrupted link register. Signatures are not compared. */
    chain->is_in_step = snapshot_knows(&walk->snapshot, fp) && chain->next < walk->sample->fp_chain_length &&
                        ((left_signal_frame && walk->architecture->link != NO_REGISTER) ||
                         (chain_entry(walk) ^ walk->frame.pc) << (64 - 39) == 0);
    chain->fp = walk->snapshot.registers[fp];
    chain->next++;
}

/* Steps. Each returns STACK_COMPLETE if it has moved to the caller, and otherwise leaves the frame as it was. */

static bool evaluate_uncommon(struct walk *walk, const struct location *location, uint64_t *value)
{
    struct snapshot *snapshot = &walk->snapshot;
    switch (location->kind) {
    case LOCATION_MEMORY_IF_POINTED:
        *value = snapshot->registers[location->target];
        return snapshot_knows(snapshot, location->target) &&
               (*value != snapshot->registers[location->base] + location->offset ||
                snapshot_read(snapshot, *value, value));
    case LOCATION_EXPRESSION_VALUE:
    case LOCATION_EXPRESSION_MEMORY:
        return expression_evaluate(&walk->frame.table->cfi.expressions.items[location->offset], snapshot, value) &&
               (location->kind == LOCATION_EXPRESSION_VALUE || snapshot_read(snapshot, *value, value));
    default:
        return false;
    }
}

static inline bool evaluate(struct walk *walk, const struct location *location, uint64_t *value)
{
    if (G_UNLIKELY(location->kind != LOCATION_MEMORY && location->kind != LOCATION_VALUE))
        return evaluate_uncommon(walk, location, value);
    *value = walk->snapshot.registers[location->base] + location->offset;
    if (!snapshot_knows(&walk->snapshot, location->base) ||
        (location->kind == LOCATION_MEMORY && !snapshot_read(&walk->snapshot, *value, value)))
        return false;
    *value += location->addend;
    return true;
}

/* Compilers let the rule for a register stand after an epilogue has popped it, and the copy starts above that slot. */
static bool was_popped(const struct walk *walk, const struct location *location)
{
    const struct snapshot *snapshot = &walk->snapshot;
    return walk->frame.is_exact && location->kind == LOCATION_MEMORY && snapshot_knows(snapshot, location->base) &&
           snapshot_knows(snapshot, location->target) &&
           snapshot->registers[location->base] + location->offset < snapshot->stack_address;
}

static inline void restore_registers(struct walk *walk, const struct frame_rule *rule)
{
    struct snapshot *snapshot = &walk->snapshot;
    uint64_t values[REGISTER_COUNT];
    uint64_t known =
        (rule->clobbers_all ? REGISTER_BIT(walk->architecture->fp) : walk->architecture->preserved) & snapshot->known;
    known |= REGISTER_BIT(walk->architecture->sp);
    for (unsigned i = 0; i < rule->saved_count; i++) {
        const struct location *location = &rule->saved[i];
        known |= REGISTER_BIT(location->target);
        if (G_UNLIKELY(!evaluate(walk, location, &values[i]))) {
            values[i] = snapshot->registers[location->target];
            if (!was_popped(walk, location))
                known &= ~REGISTER_BIT(location->target);
        }
    }
    snapshot->registers[walk->architecture->sp] = snapshot->registers[REGISTER_CFA];
    for (unsigned i = 0; i < rule->saved_count; i++)
        snapshot->registers[rule->saved[i].target] = values[i];
    snapshot->known = known;
}

static inline enum stack_end step_by_rule(struct walk *walk, const struct frame_rule *rule)
{
    struct snapshot *snapshot = &walk->snapshot;
    uint64_t cfa;
    uint64_t pc;
    snapshot->missed_address = 0;
    snapshot->known &= ~REGISTER_BIT(REGISTER_CFA);
    bool is_located = evaluate(walk, &rule->cfa, &cfa);
    if (is_located)
        snapshot_set(snapshot, REGISTER_CFA, cfa);
    if (!is_located || !evaluate(walk, &rule->return_address, &pc))
        return snapshot->missed_address ? explain_miss(walk, snapshot->missed_address) : STACK_CUT_NO_UNWIND_INFO;

    /* A stack only unwinds upwards, but for a signal's and for longjmp, whose rule gives the new stack pointer. */
    struct frame caller;
    bool may_jump = rule->caller_is_interrupted || (walk->frame.is_exact && rule_saved(rule, walk->architecture->sp));
    if ((!may_jump && cfa < walk->frame_bottom + !walk->frame.is_exact) ||
        !find_frame(walk, pc, rule->caller_is_interrupted, &caller))
        return STACK_CUT_BAD_FRAME;
    restore_registers(walk, rule);
    uint64_t sp = snapshot->registers[walk->architecture->sp];
    walk->is_on_other_stack |= may_jump && sp - walk->frame_bottom > MAX_SIGNAL_FRAME_SIZE;
    walk->frame_bottom = sp;
    walk->frame = caller;
    keep_chain_in_step(walk, rule->is_entered_by_return);
    return STACK_COMPLETE;
}

static bool is_frame_pointer_mode(const struct walk *walk)
{
    return walk->sample->fp_chain_length && walk->sample->stack_size < SMALL_COPY_SIZE && !walk->sample->stack_is_whole;
}

/* For a frame that is known to keep a frame pointer. Its record comes from the copy, or else from the kernel's walk. */
static enum stack_end step_by_record(struct walk *walk, enum stack_end failure)
{
    const struct architecture *architecture = walk->architecture;
    struct snapshot *snapshot = &walk->snapshot;
    uint64_t record = snapshot->registers[architecture->fp];
    uint64_t fp;
    uint64_t pc;
    struct frame caller;
    if (snapshot_knows(snapshot, architecture->fp) && record >= walk->frame_bottom &&
        snapshot_read(snapshot, record, &fp) && snapshot_read(snapshot, record + 8, &pc)) {
        if (!find_frame(walk, pc, false, &caller))
            return failure;
        snapshot->known = 0;
        snapshot_set(snapshot, architecture->fp, fp);
        walk->frame_bottom = record + 16;
        if (architecture->link == NO_REGISTER) /* elsewhere the record need not be at the top of its frame */
            snapshot_set(snapshot, architecture->sp, walk->frame_bottom);
        walk->frame = caller;
        keep_chain_in_step(walk, false);
        return STACK_COMPLETE;
    }
    if (!walk->chain.is_in_step)
        return failure;
    if (walk->chain.next >= walk->sample->fp_chain_length)
        return walk->chain.has_left_copy && is_frame_pointer_mode(walk) ? STACK_CUT_TOO_DEEP : failure;
    if (!find_frame(walk, chain_entry(walk), false, &caller))
        return failure;
    walk->chain.next++;
    walk->chain.has_left_copy = true;
    snapshot->known = 0;
    walk->frame = caller;
    return STACK_COMPLETE;
}

static bool keeps_frame_pointer(const struct walk *walk)
{
    const struct frame *frame = &walk->frame;
    const struct snapshot *snapshot = &walk->snapshot;
    unsigned fp = walk->architecture->fp;
    const struct location *saved = rule_saved(frame->rule, fp);
    if (frame->rule->keeps_frame_pointer)
        return true;
    if (!saved || frame->rule->caller_is_interrupted)
        return false;
    if (snapshot_knows(snapshot, REGISTER_CFA) && snapshot_knows(snapshot, fp)) {
        const struct location *return_address = &frame->rule->return_address;
        return saved->kind != LOCATION_VALUE && saved->base == REGISTER_CFA &&
               snapshot->registers[fp] == snapshot->registers[REGISTER_CFA] + saved->offset &&
               return_address->kind == LOCATION_MEMORY && return_address->base == REGISTER_CFA &&
               return_address->offset == (int64_t)saved->offset + 8;
    }
    return unwind_table_sets_frame_pointer(frame->table, frame->file_offset, frame->is_exact);
}

static bool holds_return_address(struct walk *walk, uint64_t address)
{
    uint64_t word;
    return snapshot_read(&walk->snapshot, address, &word) && is_return_address(walk, word);
}

/* Generated code cannot be read here, so the frame pointer may be that of an outer frame: in a prologue, in a stub, or
 * in code that never sets it. The frames in between would then have left a return address where this looks. */
static bool may_hide_frame(struct walk *walk)
{
    struct snapshot *snapshot = &walk->snapshot;
    uint64_t record = snapshot->registers[walk->architecture->fp];
    unsigned link = walk->architecture->link;
    bool is_framed = walk->finder->generated_code_is_framed;
    uint64_t word;
    if (walk->frame.is_exact && link == NO_REGISTER) {
        uint64_t above_room = walk->frame_bottom + JVM_LEAF_ROOM;
        if (!snapshot_read(snapshot, walk->frame_bottom, &word) ||
            (walk->frame_bottom != record && is_return_address(walk, word)) ||
            (is_framed && above_room < record && above_room % 16 == 8 && holds_return_address(walk, above_room)))
            return true;
    } else if (walk->frame.is_exact) {
        if (!snapshot_knows(snapshot, link) ||
            (is_return_address(walk, snapshot->registers[link]) &&
             (!snapshot_read(snapshot, record + 8, &word) || word != snapshot->registers[link])))
            return true;
    } else if (is_framed) {
        return false; /* whatever looks like a frame in it is left over from an earlier call */
    }
    for (uint64_t address = walk->frame_bottom; address < record && snapshot_read(snapshot, address, &word);
         address += 8)
        if (word == record && holds_return_address(walk, address + 8))
            return true;
    return false;
}

/* The JVM's frames keep an x86 stack aligned to 16 bytes, and its interpreter has only live values on top. So a return
 * address at the top of an unaligned stack is current: this is a stub, or the start or end of a method. */
static bool step_out_of_unmade_frame(struct walk *walk)
{
    if (!walk->finder->generated_code_is_framed || !walk->frame.is_exact || walk->architecture->link != NO_REGISTER ||
        walk->frame_bottom % 16 != 8 || walk->frame_bottom == walk->snapshot.registers[walk->architecture->fp])
        return false;
    const struct frame_rule rule = {.kind = RULE_LOCATIONS,
                                    .clobbers_all = true,
                                    .cfa = location_value(walk->architecture->sp, 8),
                                    .return_address = location_memory(REGISTER_CFA, -8)};
    return step_by_rule(walk, &rule) == STACK_COMPLETE;
}

static enum stack_end step_out_of_generated_code(struct walk *walk)
{
    struct snapshot *snapshot = &walk->snapshot;
    uint64_t record = snapshot->registers[walk->architecture->fp];
    uint64_t word;
    if (step_out_of_unmade_frame(walk))
        return STACK_COMPLETE;
    if (!walk->chain.has_left_copy) {
        if (!snapshot_knows(snapshot, walk->architecture->fp) || record % 8 ||
            record - walk->frame_bottom >= MAX_STACK_SIZE || may_hide_frame(walk))
            return STACK_CUT_GENERATED_CODE;
        if (snapshot_read(snapshot, record + 8, &word)) {
            walk->trusts_generated_code = true;
            return step_by_record(walk, STACK_CUT_GENERATED_CODE);
        }
    }
    if (is_frame_pointer_mode(walk))
        return step_by_record(walk, STACK_CUT_NO_FRAME_POINTER);
    return walk->trusts_generated_code ? step_by_record(walk, explain_miss(walk, walk->snapshot.stack_address))
                                       : STACK_CUT_GENERATED_CODE;
}

/* Inline assembly that moves the stack pointer, or a mistake in hand-written directives, makes a binary's rule wrong.
 */
static bool step_by_instructions(struct walk *walk)
{
    const struct frame *frame = &walk->frame;
    if (frame->rule->caller_is_interrupted || frame->rule->clobbers_all)
        return false;
    const struct frame_rule *rule =
        unwind_table_rule(frame->table, frame->file_offset, QUERY_FROM_INSTRUCTIONS | frame->is_exact);
    return rule->kind == RULE_LOCATIONS && step_by_rule(walk, rule) == STACK_COMPLETE;
}

/* Tries the other ways out of a frame whose rule has failed. */
static enum stack_end recover(struct walk *walk, enum stack_end failure)
{
    const struct snapshot *snapshot = &walk->snapshot;
    bool has_record = keeps_frame_pointer(walk);
    bool rule_is_at_fault = failure == STACK_CUT_BAD_FRAME || is_in_red_zone(walk, snapshot->missed_address) ||
                            (failure == STACK_CUT_NO_UNWIND_INFO && !has_record);
    if (walk->chain.has_left_copy)
        failure = explain_miss(walk, snapshot->stack_address);
    else if (rule_is_at_fault && step_by_instructions(walk))
        return STACK_COMPLETE;
    else if (!snapshot_knows(snapshot, walk->architecture->sp)) /* only frame records have led here */
        failure =
            has_record ? explain_miss(walk, snapshot->registers[walk->architecture->fp]) : STACK_CUT_NO_FRAME_POINTER;
    if (failure == STACK_CUT_COPY_TOO_SMALL && is_frame_pointer_mode(walk))
        failure = STACK_CUT_NO_FRAME_POINTER;
    return has_record ? step_by_record(walk, failure) : failure;
}

static inline enum stack_end step(struct walk *walk)
{
    const struct frame_rule *rule = walk->frame.rule;
    if (!rule)
        return walk->frame.is_generated ? step_out_of_generated_code(walk) : STACK_CUT_NO_BINARY;
    if (G_LIKELY(rule->kind == RULE_LOCATIONS)) {
        enum stack_end failure = step_by_rule(walk, rule);
        return failure ? recover(walk, failure) : STACK_COMPLETE;
    }
    if (rule->kind == RULE_NONE)
        return STACK_CUT_NO_UNWIND_INFO;
    walk->is_on_other_stack = true;
    return rule->kind == RULE_FRAME_RECORD ? step_by_record(walk, STACK_CUT_OTHER_STACK) : STACK_CUT_OTHER_STACK;
}

static inline bool is_at_root(const struct walk *walk)
{
    const struct frame_rule *rule = walk->frame.rule;
    unsigned result = walk->architecture->result;
    return rule &&
           (rule->kind == RULE_ROOT || (rule->is_root_in_new_thread && snapshot_knows(&walk->snapshot, result) &&
                                        !walk->snapshot.registers[result]));
}

static void push_frame(struct unwound_stack *stack, uint64_t address, bool is_exact)
{
    stack->addresses[stack->depth] = address;
    stack->is_exact[stack->depth++] = is_exact;
}

static enum stack_end walk_to_root(struct walk *walk, struct unwound_stack *stack)
{
    stack->copy_end = walk->snapshot.stack_address + walk->sample->stack_size;
    while (!is_at_root(walk)) {
        if (stack->depth == UNWIND_MAX_FRAMES)
            return STACK_CUT_TOO_DEEP;
        enum stack_end failure = step(walk);
        if (failure)
            return failure;
        const struct frame *frame = &walk->frame;
        push_frame(stack, frame->pc, frame->is_exact || (frame->rule && frame->rule->is_entered_by_return));
    }
    return STACK_COMPLETE;
}

static void load_sample(struct walk *walk, bool starts_at_interrupt)
{
    const struct unwind_sample *sample = walk->sample;
    struct snapshot *snapshot = &walk->snapshot;
    const uint8_t *next = sample->registers;
    for (uint64_t mask = sample->register_mask; next && mask; mask &= mask - 1, next += 8) {
        unsigned number = walk->architecture->numbers[__builtin_ctzll(mask)];
        if (number)
            snapshot_set(snapshot, number - 1, load_u64(next));
    }
    unsigned pc = walk->architecture->pc;
    if (sample->fp_chain && sample->fp_chain_length && snapshot_knows(snapshot, pc) &&
        load_u64(sample->fp_chain) != snapshot->registers[pc])
        walk->precise_pc = snapshot->registers[pc];
    if (walk->precise_pc && starts_at_interrupt)
        snapshot_set(snapshot, pc, load_u64(sample->fp_chain));
    snapshot->stack = sample->stack;
    snapshot->stack_address = walk->frame_bottom = snapshot->registers[walk->architecture->sp];
    snapshot->stack_words_end = sample->stack_size >= 8 ? sample->stack_size - 7 : 0;
    walk->chain = (struct chain){
        .is_in_step = sample->fp_chain && sample->fp_chain_length && snapshot_knows(snapshot, walk->architecture->fp) &&
                      load_u64(sample->fp_chain) == snapshot->registers[pc],
        .fp = snapshot->registers[walk->architecture->fp],
        .next = 1,
    };
}

/* For a sample that cannot be walked. The mask tells whose kernel took it: only AArch64 has a register 32 and none
 * above it, as x86's vector registers come in pairs, and only 32-bit Arm asks for exactly the first 16. */
static void push_sampled_address(const struct unwind_sample *sample, struct unwound_stack *stack)
{
    uint64_t mask = sample->register_mask;
    unsigned pc = (mask >> 32 & 3) == 1 ? 32 : (mask & 0xffff) == 0xffff ? 15 : 8;
    if (sample->fp_chain && sample->fp_chain_length)
        push_frame(stack, load_u64(sample->fp_chain), true);
    else if (sample->arch == UNWIND_OTHER && sample->registers && mask & REGISTER_BIT(pc))
        push_frame(stack, load_u64(sample->registers + 8 * __builtin_popcountll(mask & (REGISTER_BIT(pc) - 1))), true);
}

/* Returns the walk's `precise_pc`. */
static inline uint64_t unwind_from(bool starts_at_interrupt, const struct unwind_sample *sample,
                                   const struct code_finder *finder, struct unwound_stack *stack)
{
    struct walk walk = {.sample = sample, .finder = finder, .architecture = architecture_of(sample->arch)};
    stack->depth = stack->copy_end = 0;
    if (walk.architecture)
        load_sample(&walk, starts_at_interrupt);
    if (!walk.architecture || !snapshot_knows(&walk.snapshot, walk.architecture->pc)) {
        push_sampled_address(sample, stack);
        stack->end = walk.architecture ? STACK_CUT_UNREADABLE : STACK_CUT_ARCHITECTURE;
        return 0;
    }
    uint64_t pc = walk.snapshot.registers[walk.architecture->pc];
    push_frame(stack, pc, true);
    if (!snapshot_knows(&walk.snapshot, walk.architecture->sp))
        stack->end = STACK_CUT_UNREADABLE;
    else if (!find_frame(&walk, pc, true, &walk.frame)) /* as during execve, when the registers are the old program's */
        stack->end = sample->stack_size ? STACK_CUT_BAD_FRAME : STACK_CUT_UNREADABLE;
    else
        stack->end = walk_to_root(&walk, stack);
    return walk.precise_pc;
}

/* PEBS and IBS give the address of their instruction, but the other registers of an interrupt that came later, where
 * the kernel's walk began. Only new kernels on Ice Lake and later give that instruction's registers too. */
void unwind_stack(const struct unwind_sample *sample, const struct code_finder *finder, struct unwound_stack *stack)
{
    uint64_t precise_pc = unwind_from(true, sample, finder, stack);
    if (precise_pc && stack->end != STACK_COMPLETE && stack->depth == 1)
        unwind_from(false, sample, finder, stack);
    else if (precise_pc)
        skid_undo(stack, precise_pc, finder);
}
