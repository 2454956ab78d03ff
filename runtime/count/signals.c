#include "signals.h"

#include "cache.h"
#include "monitor.h"
#include "routines.h"
#include "signal_frame.h"
#include "tally.h"

#include <sys/mman.h>

#define FAULTS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL))

/* By the encoding of the register. */
static const uint8_t context_index[GENERAL_REGISTERS] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                                         REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                         REG_R12, REG_R13, REG_R14, REG_R15};

void signals_set_mask(uint64_t mask)
{
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

bool signals_block(const struct thread *thread, uint64_t *guest_mask)
{
    SYS(rt_sigprocmask, SIG_SETMASK, &(uint64_t){ALL_SIGNALS}, guest_mask, sizeof *guest_mask);
    if (!thread->state->has_signal)
        return true;
    signals_set_mask(*guest_mask);
    return false;
}

void signals_send_again(const siginfo_t *info)
{
    SYS(rt_tgsigqueueinfo, SYS(getpid, 0), SYS(gettid, 0), info->si_signo, info);
}

/* Returns the mask to run with meanwhile: the kernel kills a thread whose trap or fault is blocked. */
static uint64_t hold(struct thread *thread, const siginfo_t *info, uint64_t guest_mask)
{
    thread->held = (struct held_signal){*info, guest_mask, guest_mask};
    thread->state->has_signal = true;
    return ~(SIGNAL_BIT(SIGTRAP) | (FAULTS & ~guest_mask));
}

void signals_raise_fault(struct thread *thread, int number, int code, uint64_t address)
{
    uint64_t guest_mask;
    if (!signals_block(thread, &guest_mask))
        return; /* the fault will come again after that handler */
    siginfo_t info = {.si_signo = number, .si_code = code};
    info.si_addr = (void *)address;
    signals_set_mask(hold(thread, &info, guest_mask));
}

static bool is_between(uint64_t address, uint64_t first, uint64_t end)
{
    return address >= first && address < end;
}

static bool is_in_gate(const struct thread *thread, uint64_t host_address)
{
    if (host_address - (uint64_t)cache >= CACHE_BYTES)
        return thread->state->is_in_gate;
    return is_between(host_address, cache_routine(routine_gate), cache_routine(routine_gate_tail));
}

/* The last instruction whose code starts at or before `offset`, or -1. */
static int instruction_at(const struct block *block, uint64_t offset)
{
    int index = block_record_of(block)->instruction_count - 1;
    while (index >= 0 && block->points[index].code_offset > offset)
        index--;
    return index;
}

static uint64_t stop_before(struct thread *thread, const struct block *block, int index, const greg_t *registers)
{
    uint64_t offset = registers[REG_RIP] - (uint64_t)cache - block->code;
    tally_cut_short(thread, block,
                    (struct stop){index, offset >= block->simulated_by, registers[REG_RCX], registers[REG_EFL]});
    return block_instruction_address(block, index);
}

/* If the program's state is whole in `registers`, settles the counts and gives its address. */
static bool stop_if_whole(struct thread *thread, const greg_t *registers, uint64_t *address)
{
    uint64_t host_address = registers[REG_RIP];
    *address = thread->state->target;
    if (host_address == cache_routine(routine_resume))
        return true;
    const struct block *block = block_around_code(host_address);
    if (!block)
        return false;
    uint64_t offset = host_address - (uint64_t)cache - block->code;
    *address = block->address;
    if (!offset)
        return true;
    int index = instruction_at(block, offset);
    if (index < 0 || block->points[index].code_offset != offset)
        return false;
    *address = stop_before(thread, block, index, registers);
    return true;
}

/* Makes `registers` the program's as they were before the instruction that faulted, and returns its address. */
static uint64_t undo_fault(struct thread *thread, const siginfo_t *info, greg_t *registers)
{
    const struct block *block = block_around_code(registers[REG_RIP]);
    if (!block && is_past_frames((uint64_t)info->si_addr))
        refuse("the program's calls nest deeper than the engine can follow");
    if (!block)
        refuse_at("the engine has had a fault of its own", registers[REG_RIP]);
    int index = instruction_at(block, registers[REG_RIP] - (uint64_t)cache - block->code);
    if (index < 0) { /* in the comparison of code that has become unreadable */
        registers[REG_RCX] = (greg_t)thread->state->spill;
        registers[REG_RAX] = (greg_t)thread->state->second_spill;
        return block->address;
    }
    if (block->points[index].borrowed != NO_REGISTER)
        registers[context_index[block->points[index].borrowed]] = (greg_t)thread->state->spill;
    return stop_before(thread, block, index, registers);
}

static void catch_fault(struct thread *thread, siginfo_t *info, ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    if (registers[REG_RIP] == (greg_t)guest_copy_access) {
        registers[REG_RIP] = (greg_t)guest_copy_end;
        return;
    }
    uint64_t address = undo_fault(thread, info, registers);
    if (info->si_addr == (void *)registers[REG_RIP] || block_around_code((uint64_t)info->si_addr))
        info->si_addr = (void *)address;
    uint64_t guest_mask = *context_mask(context);
    if (thread->state->has_signal) {
        signals_send_again(&thread->held.info);
        guest_mask = thread->held.guest_mask;
    }
    hold(thread, info, guest_mask);
    signal_frame_deliver(thread, context, address);
}

static bool protect_page(const char *address, int protection)
{
    return SYS(mprotect, ALIGN_DOWN((uint64_t)address, PAGE_BYTES), PAGE_BYTES, protection) == 0;
}

/* In a fast path, every access to the thread's state comes before the last. */
static bool is_sure_to_trip(const struct thread *thread, const greg_t *registers)
{
    if (is_between(registers[REG_RIP], (uint64_t)block_code.limit, (uint64_t)call_code.limit) &&
        *(const uint8_t *)registers[REG_RIP] == GS_PREFIX)
        return true;
    return settings_simulate(&launch.settings) && thread->state->stack - registers[REG_RSP] < PAGE_BYTES;
}

/* A step costs microseconds, so long stretches run at full speed up to a fault near their end. */
static void step_or_run(struct thread *thread, ucontext_t *context, bool has_tripped)
{
    greg_t *registers = context->uc_mcontext.gregs;
    char *tripwire = thread->counters + STATE(tripwire);
    if (!has_tripped && is_sure_to_trip(thread, registers) && !(*context_mask(context) & SIGNAL_BIT(SIGSEGV)) &&
        protect_page(tripwire, PROT_NONE))
        thread->set_tripwire = tripwire;
    else
        registers[REG_EFL] |= FLAG_TRAP;
}

static void approach_delivery(struct thread *thread, ucontext_t *context, bool has_tripped)
{
    greg_t *registers = context->uc_mcontext.gregs;
    uint64_t address;
    if (is_between(registers[REG_RIP], (uint64_t)syscall_window_begin, (uint64_t)syscall_window_last + 1))
        registers[REG_RIP] = (greg_t)syscall_not_started;
    registers[REG_EFL] &= ~FLAG_TRAP;
    if (is_in_gate(thread, registers[REG_RIP]))
        return; /* it stops again on the way out */
    if (stop_if_whole(thread, registers, &address))
        signal_frame_deliver(thread, context, address);
    else
        step_or_run(thread, context, has_tripped);
}

/* Whether this is one of the stops on the way to delivering a held signal. */
static bool take_stop(struct thread *thread, const siginfo_t *info, greg_t *registers)
{
    const char *tripwire = thread->set_tripwire; /* the gate may have switched counters since */
    if (tripwire)
        protect_page(tripwire, PROT_READ | PROT_WRITE);
    thread->set_tripwire = NULL;
    if (info->si_signo == SIGSEGV)
        return tripwire && info->si_code > 0 && info->si_addr == tripwire;
    if (info->si_signo != SIGTRAP || info->si_code != SI_KERNEL ||
        (uint64_t)registers[REG_RIP] != cache_routine(routine_signal_stop))
        return info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE;
    registers[REG_RIP] = (greg_t)thread->state->next;
    return true;
}

void signals_catch(int number, siginfo_t *info, void *context)
{
    __builtin_ia32_writeeflags_u64(0); /* the kernel leaves alignment checking as the program had it */
    struct thread *thread = current_thread();
    bool is_step = take_stop(thread, info, ((ucontext_t *)context)->uc_mcontext.gregs);
    if (!is_step && SIGNAL_BIT(number) & FAULTS && info->si_code > 0 &&
        !(number == SIGBUS && info->si_code == BUS_MCEERR_AO)) {
        catch_fault(thread, info, context);
        return;
    }
    if (is_step && !thread->state->has_signal)
        refuse("a program that single-steps itself cannot be counted");
    if (!is_step && !thread->state->has_signal) {
        *context_mask(context) = hold(thread, info, *context_mask(context));
    } else if (!is_step && number != SIGTRAP) {
        signals_set_mask(ALL_SIGNALS);
        signals_send_again(info);
        *context_mask(context) |= SIGNAL_BIT(number);
    } else if (!is_step && thread->held.info.si_signo != SIGTRAP) {
        /* This one cannot wait behind the mask, so the other does. */
        signals_send_again(&thread->held.info);
        thread->held.info = *info;
    }
    approach_delivery(thread, context, is_step && number == SIGSEGV);
}
