#include "call_stack.h"

#include "monitor.h"
#include "parked.h"

/* A frame that starts a signal handler has no arc, and uses fields otherwise. */
#define was_collecting link
#define is_on_other_stack callee

static struct call_frame *frame_below(const struct call_frame *frame)
{
    return (struct call_frame *)((char *)frame - frame_bytes(&launch.settings));
}

static struct call_frame *frame_above(const struct call_frame *frame)
{
    return (struct call_frame *)((char *)frame + frame_bytes(&launch.settings));
}

static void set_top(struct thread *thread, const struct call_frame *frame)
{
    thread->state->totals.top = (uint64_t)frame;
}

static uint64_t instructions_so_far(const struct thread_totals *totals)
{
    return totals->stripes[0] + totals->stripes[1] + totals->stripes[2] + totals->stripes[3];
}

static void note_totals(const struct thread *thread, struct call_frame *frame)
{
    const struct thread_totals *totals = &thread->state->totals;
    frame->entry_totals[EVENT_IR] = instructions_so_far(totals);
    for (unsigned event = EVENT_IR + 1; event < settings_costs(&launch.settings); event++)
        frame->entry_totals[event] = totals->simulated[event];
}

static void charge_arc(struct thread *thread, const struct call_frame *frame)
{
    const struct thread_totals *totals = &thread->state->totals;
    uint64_t *costs = thread_counter(thread, frame->arc) + 1;
    costs[EVENT_IR] += instructions_so_far(totals) - frame->entry_totals[EVENT_IR];
    for (unsigned event = EVENT_IR + 1; event < settings_costs(&launch.settings); event++)
        costs[event] += totals->simulated[event] - frame->entry_totals[event];
}

static void start_measuring(struct thread *thread, struct call_frame *frame)
{
    ++*thread_counter(thread, frame->callee);
    note_totals(thread, frame);
}

static void stop_measuring(struct thread *thread, const struct call_frame *frame)
{
    if (!--*thread_counter(thread, frame->callee))
        charge_arc(thread, frame);
}

static struct held_frame *add_held(struct thread *thread, struct call_frame *frame)
{
    if (thread->held_frame_count == MAX_HELD_FRAMES)
        refuse("the program's calls nest deeper than the engine can follow");
    thread->held_frames[thread->held_frame_count].frame = frame;
    return &thread->held_frames[thread->held_frame_count++];
}

/* Forgets those above `last`. Returns the first of those that belong to the same handler, or to none. */
static struct held_frame *held_up_to(struct thread *thread, const struct call_frame *last)
{
    while (thread->held_frame_count && thread->held_frames[thread->held_frame_count - 1].frame > last)
        thread->held_frame_count--;
    struct held_frame *first = thread->held_frames + thread->held_frame_count;
    while (first > thread->held_frames && first[-1].frame->arc)
        first--;
    return first;
}

static void hold(struct thread *thread, struct held_frame *held)
{
    held->open_frames = *thread_counter(thread, held->frame->callee);
    *thread_counter(thread, held->frame->callee) = 0;
    charge_arc(thread, held->frame);
}

/* Only a callee's outermost frame has a cost. They are listed, so that a deep recursion is walked only once. */
static void hold_frames(struct thread *thread)
{
    struct call_frame *frame = call_stack_top(thread);
    for (; frame->arc && !frame->was_held; frame = frame_below(frame))
        frame->was_held = true;
    struct held_frame *held = held_up_to(thread, frame);
    for (; held < thread->held_frames + thread->held_frame_count; held++)
        hold(thread, held);
    while ((frame = frame_above(frame)) <= call_stack_top(thread))
        if (*thread_counter(thread, frame->callee))
            hold(thread, add_held(thread, frame));
}

static void release_frames(struct thread *thread)
{
    const struct held_frame *held = held_up_to(thread, call_stack_top(thread));
    for (; held < thread->held_frames + thread->held_frame_count; held++) {
        *thread_counter(thread, held->frame->callee) = held->open_frames;
        note_totals(thread, held->frame);
    }
}

void call_stack_reopen(struct thread *thread)
{
    for (struct call_frame *frame = call_stack_top(thread); frame->arc; frame = frame_below(frame))
        start_measuring(thread, frame);
}

void call_stack_toggle_collecting(struct thread *thread)
{
    hold_frames(thread);
    thread_set_collecting(thread, !thread->state->totals.is_collecting);
    release_frames(thread);
}

void call_stack_start(struct thread *thread, struct call_frame *bottom)
{
    *bottom = (struct call_frame){.stack_pointer = UINT64_MAX, .return_address = NO_RETURN_ADDRESS};
    thread->state->totals.bottom = (uint64_t)bottom;
    set_top(thread, bottom);
}

void call_stack_end(struct thread *thread)
{
    hold_frames(thread);
    thread->state->totals.top = thread->state->totals.bottom;
}

static void open_frame(struct thread *thread, const struct link *link, const struct call_frame *opened)
{
    if (link->toggles && !*thread_counter(thread, link->callee))
        call_stack_toggle_collecting(thread);
    struct call_frame *frame = frame_above(call_stack_top(thread));
    *frame = *opened;
    if (link->toggles)
        frame->return_address = NO_RETURN_ADDRESS;
    frame->arc = link->arc;
    frame->callee = link->callee;
    frame->link = link_id(link);
    frame->was_held = false;
    start_measuring(thread, frame);
    set_top(thread, frame);
}

static void push(struct thread *thread, const struct link *link, const struct call_frame *opened)
{
    open_frame(thread, link, opened);
    ++*thread_counter(thread, link->arc);
}

void call_stack_pop(struct thread *thread)
{
    const struct call_frame *frame = call_stack_top(thread);
    set_top(thread, frame_below(frame));
    if (!frame->arc) {
        if (frame->was_collecting != thread->state->totals.is_collecting)
            thread_set_collecting(thread, frame->was_collecting);
        release_frames(thread);
        return;
    }
    stop_measuring(thread, frame);
    if (frame->return_address == NO_RETURN_ADDRESS && link_with_id(frame->link)->toggles &&
        !*thread_counter(thread, frame->callee))
        call_stack_toggle_collecting(thread);
}

static bool has_left_altstack(const struct thread *thread, const struct call_frame *frame, uint64_t stack_pointer)
{
    const stack_t *altstack = &thread->guest_altstack;
    return !frame->arc && frame->is_on_other_stack && altstack->ss_size &&
           stack_pointer - (uint64_t)altstack->ss_sp > altstack->ss_size;
}

void call_stack_unwind(struct thread *thread, uint64_t stack_pointer)
{
    while (call_stack_top(thread)->stack_pointer < stack_pointer ||
           has_left_altstack(thread, call_stack_top(thread), stack_pointer))
        call_stack_pop(thread);
}

void call_stack_leave_for(struct thread *thread, uint64_t stack_pointer)
{
    const struct call_frame *top = call_stack_top(thread);
    const struct call_frame *kept = top;
    while (kept->arc && kept->stack_pointer < stack_pointer)
        kept = frame_below(kept);
    if (kept != top)
        parked_add(frame_above(kept), top);
    call_stack_unwind(thread, stack_pointer);
}

bool call_stack_resume(struct thread *thread, uint64_t slot, uint64_t return_address)
{
    struct parked_frames *parked = parked_take(slot, return_address);
    if (!parked)
        return false;
    const struct call_frame *frame = (const struct call_frame *)parked->frames;
    call_stack_leave_for(thread, frame->stack_pointer + 1);
    for (; (const char *)frame < parked->frames + parked->size; frame = frame_above(frame))
        open_frame(thread, link_with_id(frame->link), frame);
    parked_release(parked);
    call_stack_unwind(thread, slot + 1);
    return true;
}

void call_stack_call(struct thread *thread, const struct link *link, uint64_t *slot)
{
    call_stack_leave_for(thread, (uint64_t)slot + 1);
    push(thread, link,
         &(struct call_frame){
             .stack_pointer = (uint64_t)slot, .return_address = link->return_address, .host_return_address = *slot});
    *slot = link->return_address;
}

void call_stack_forward(struct thread *thread, const struct link *link)
{
    struct call_frame replaced = *call_stack_top(thread);
    call_stack_pop(thread);
    push(thread, link, &replaced);
}

void call_stack_tail_call(struct thread *thread, const struct link *link)
{
    struct call_frame caller = *call_stack_top(thread);
    if (caller.tail_calls >= MAX_TAIL_CALLS) {
        call_stack_forward(thread, link);
        return;
    }
    caller.tail_calls++;
    push(thread, link, &caller);
}

void call_stack_enter_handler(struct thread *thread, uint64_t context)
{
    hold_frames(thread);
    const stack_t *altstack = &thread->guest_altstack;
    struct call_frame *frame = frame_above(call_stack_top(thread));
    *frame = (struct call_frame){.stack_pointer = context,
                                 .return_address = NO_RETURN_ADDRESS,
                                 .is_on_other_stack = context - (uint64_t)altstack->ss_sp < altstack->ss_size,
                                 .was_collecting = thread->state->totals.is_collecting};
    set_top(thread, frame);
    add_held(thread, frame);
    if (frame->was_collecting != launch.settings.collects_at_start) /* as in Callgrind */
        thread_set_collecting(thread, launch.settings.collects_at_start);
}

void call_stack_leave_handler(struct thread *thread, uint64_t context)
{
    const struct call_frame *frame = call_stack_top(thread);
    for (; frame->arc || frame->stack_pointer != context; frame = frame_below(frame))
        if ((uint64_t)frame == thread->state->totals.bottom)
            return;
    while (call_stack_top(thread) >= frame)
        call_stack_pop(thread);
}
