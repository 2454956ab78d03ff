#include "thread.h"

#include "cache.h"
#include "call_stack.h"
#include "journal.h"
#include "routines.h"
#include "simulate.h"

#include <asm/prctl.h>
#include <sys/mman.h>

#define GUARD_BYTES (UINT64_C(1) << 20)
#define STACK_BYTES (UINT64_C(256) << 10)

/* What follows a slot and its guard. */
struct private_memory {
    char stand_in_slot[SLOT_FRAMES_OFFSET]; /* takes the counts that are not collected; its state is the slot's */
    char stack[STACK_BYTES];
    char signal_stack[STACK_BYTES];
    char scratch[THREAD_SCRATCH_BYTES];
    struct held_frame held_frames[MAX_HELD_FRAMES];
    struct thread thread;
    _Alignas(PAGE_BYTES) char simulator[];
};

static unsigned slot_count, threads_started;

static char *slot_address(unsigned slot)
{
    return (char *)SLOTS_ADDRESS + (uint64_t)slot * SLOT_STRIDE;
}

static struct private_memory *private_memory_of(unsigned slot)
{
    return (struct private_memory *)(slot_address(slot) + SHARED_PART_BYTES + GUARD_BYTES);
}

static void map_slot(unsigned slot)
{
    char *address = slot_address(slot);
    journal_map_slot(slot, address, slot ? slot_address(slot - 1) : (char *)journal);
    SYS(mremap, address, 0, SLOT_COUNTERS_OFFSET, MREMAP_MAYMOVE | MREMAP_FIXED,
        private_memory_of(slot)->stand_in_slot);
}

static struct thread *take_slot(void)
{
    for (unsigned slot = 0; slot < slot_count; slot++) {
        struct private_memory *memory = private_memory_of(slot);
        if (LOAD(memory->thread.is_in_use))
            continue;
        if (launch.settings.simulates_caches)
            simulator_recycle((struct simulator *)memory->simulator);
        memory->thread = (struct thread){.slot = slot};
        return &memory->thread;
    }
    if (slot_count == MAX_SLOTS)
        return NULL;
    struct private_memory *memory = private_memory_of(slot_count);
    reserve_memory((uint64_t)memory, sizeof *memory + simulator_bytes());
    map_slot(slot_count);
    memory->thread.slot = slot_count++;
    PUBLISH(journal->slot_count, slot_count);
    return &memory->thread;
}

struct thread *thread_new(void)
{
    struct thread *thread = take_slot();
    if (!thread)
        return NULL;
    struct private_memory *memory = private_memory_of(thread->slot);
    thread->is_in_use = true;
    thread->state = (struct thread_state *)slot_address(thread->slot);
    thread->group = &thread->own_group;
    thread->guest_altstack.ss_flags = SS_DISABLE;
    thread->host_altstack = (stack_t){.ss_sp = memory->signal_stack, .ss_size = STACK_BYTES};
    thread->scratch = memory->scratch;
    thread->held_frames = memory->held_frames;
    struct thread_state *state = memset(thread->state, 0, thread_state_bytes());
    state->totals.number = ++threads_started;
    state->totals.is_collecting = launch.settings.collects_at_start;
    state->stack = (uint64_t)memory->stack + STACK_BYTES;
    state->is_in_gate = true;
    state->simulator = (struct simulator *)memory->simulator;
    state->thread = thread;
    state->rseq_cs = &thread->idle_rseq_cs;
    thread->idle_rseq_cs = 1;
    call_stack_start(thread, (struct call_frame *)(slot_address(thread->slot) + SLOT_FRAMES_OFFSET));
    return thread;
}

void thread_attach(struct thread *thread)
{
    thread_set_collecting(thread, thread->state->totals.is_collecting);
    thread->state->totals.tid = (uint32_t)SYS(gettid, 0);
    SYS(sigaltstack, &thread->host_altstack, NULL);
}

void thread_set_collecting(struct thread *thread, bool is_collecting)
{
    thread->state->totals.is_collecting = is_collecting;
    thread->counters = is_collecting ? slot_address(thread->slot) : private_memory_of(thread->slot)->stand_in_slot;
    SYS(arch_prctl, ARCH_SET_GS, thread->counters);
}

void threads_remap(struct thread *survivor)
{
    for (unsigned slot = 0; slot < slot_count; slot++) {
        struct private_memory *memory = private_memory_of(slot);
        map_slot(slot);
        SYS(madvise, memory->stand_in_slot + SLOT_COUNTERS_OFFSET, SLOT_FRAMES_OFFSET - SLOT_COUNTERS_OFFSET,
            MADV_DONTNEED);
        memory->thread.is_in_use = slot == survivor->slot;
    }
    threads_started = 1;
    PUBLISH(journal->slot_count, slot_count);
}

struct registers *thread_first_registers(struct thread *thread, uint64_t address)
{
    struct registers *registers = (struct registers *)thread->state->stack - 1;
    *registers = (struct registers){.host_return_address = cache_routine(routine_leave)};
    thread->state->target = address;
    thread->state->next = cache_routine(routine_resume);
    return registers;
}

bool is_runtime_memory(uint64_t start, uint64_t end)
{
    return (start < (uint64_t)slot_address(slot_count) && end > LINKS_ADDRESS) ||
           (start < (uint64_t)runtime_end && end > RUNTIME_ADDRESS) ||
           (start < (uint64_t)cache + CACHE_BYTES && end > (uint64_t)cache);
}

bool is_past_frames(uint64_t address)
{
    uint64_t offset = address - SLOTS_ADDRESS;
    return offset / SLOT_STRIDE < slot_count && offset % SLOT_STRIDE - SHARED_PART_BYTES < GUARD_BYTES;
}
