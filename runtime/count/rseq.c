#include "rseq.h"

#include "decode.h"
#include "monitor.h"
#include "routines.h"
#include "signals.h"

enum {
    MAX_SEQUENCES = 1 << 18,
    MAX_SEQUENCE_BYTES = 1 << 20,
    DESCRIPTOR_FLAGS = 7,
    LOWEST_MAPPING = 1 << 16,
    PROLOGUE_BYTES = 32, /* from loading the descriptor's address to the start of the sequence */
};

static struct sequence sequences[MAX_SEQUENCES]; /* sorted */
static size_t sequence_count;
static uint64_t readable_pages[128]; /* by their last bits; they save two system calls for most constants */

const struct sequence *sequence_from(uint64_t address)
{
    size_t index = FIRST_ENDING_AFTER(sequences, sequence_count, address);
    return index < sequence_count ? &sequences[index] : NULL;
}

void sequences_forget(uint64_t start, uint64_t end)
{
    size_t first = FIRST_ENDING_AFTER(sequences, sequence_count, start);
    size_t last = first;
    while (last < sequence_count && sequences[last].start < end)
        last++;
    if (last > first)
        memmove(sequences + first, sequences + last, (sequence_count - last) * sizeof *sequences);
    sequence_count -= last - first;
}

void sequences_doubt_pages(void)
{
    memset(readable_pages, 0, sizeof readable_pages);
}

/* False if it is known already. */
static bool learn(struct sequence sequence)
{
    size_t index = FIRST_ENDING_AFTER(sequences, sequence_count, sequence.start);
    if (sequence.start >= sequence.end || (index < sequence_count && sequences[index].start < sequence.end))
        return false;
    if (sequence_count == MAX_SEQUENCES)
        refuse_for_size();
    for (size_t i = sequence_count++; i > index; i--)
        sequences[i] = sequences[i - 1];
    sequences[index] = sequence;
    blocks_retire(sequence.start, sequence.end);
    return true;
}

static bool is_valid(const struct rseq_cs *descriptor)
{
    return !descriptor->version && descriptor->flags <= DESCRIPTOR_FLAGS &&
           descriptor->post_commit_offset <= MAX_SEQUENCE_BYTES &&
           descriptor->abort_ip - descriptor->start_ip >= descriptor->post_commit_offset &&
           region_of_code(descriptor->start_ip) && region_of_code(descriptor->abort_ip);
}

/* There may be nothing at `address`, and the program may have blocked the fault that would say so. */
static bool read_warily(void *to, uint64_t address, size_t size)
{
    uint64_t *known = &readable_pages[address / PAGE_BYTES % LENGTH(readable_pages)];
    if (*known == address / PAGE_BYTES && address % PAGE_BYTES + size <= PAGE_BYTES)
        return guest_read(to, address, size);
    uint64_t mask;
    SYS(rt_sigprocmask, SIG_SETMASK, &(uint64_t){~COPY_FAULTS}, &mask, sizeof mask);
    bool is_read = guest_read(to, address, size);
    signals_set_mask(mask);
    if (is_read)
        *known = address / PAGE_BYTES;
    return is_read;
}

static bool read_descriptor(uint64_t address, struct sequence *sequence)
{
    struct rseq_cs descriptor;
    bool is_read = read_warily(&descriptor, address, sizeof descriptor) && is_valid(&descriptor) &&
                   read_warily(&sequence->signature, descriptor.abort_ip - sizeof(uint32_t), sizeof(uint32_t));
    if (is_read)
        *sequence = (struct sequence){descriptor.start_ip, descriptor.start_ip + descriptor.post_commit_offset,
                                      descriptor.abort_ip, sequence->signature};
    return is_read;
}

static uint64_t after_next_store(uint64_t address, uint64_t end)
{
    for (bool is_store = false; !is_store && address < end;) {
        uint8_t bytes[MAX_INSTRUCTION_BYTES];
        struct instruction instruction;
        size_t size = MIN(sizeof bytes, end - address);
        decode_instruction(&instruction, bytes, size - guest_copy(bytes, (void *)address, size), address, true);
        if (instruction.kind >= INSTRUCTION_CUT_SHORT)
            return end;
        is_store = instruction.access_count && instruction.accesses[instruction.access_count - 1].is_write;
        address += instruction.length;
    }
    return address;
}

void sequences_consider(uint64_t constant, uint64_t address)
{
    struct sequence sequence;
    bool is_near = constant - address + INT32_MAX < UINT32_MAX;
    if (constant % sizeof(struct rseq_cs) || constant < LOWEST_MAPPING || !is_near ||
        !read_descriptor(constant, &sequence))
        return;
    const struct thread *thread = current_thread();
    bool is_signed = thread->has_rseq && sequence.signature == thread->rseq_signature;
    if (!is_signed && sequence.start - address - 1 >= PROLOGUE_BYTES)
        return;
    /* A sequence that sets `rseq_cs` itself is one only from there on. */
    if (address >= sequence.start && address < sequence.end)
        sequence.start = after_next_store(address, sequence.end);
    learn(sequence);
}

void sequences_notice_current(const struct thread *thread, uint64_t address)
{
    static uint64_t last_seen;
    struct sequence sequence;
    uint64_t descriptor = thread->has_rseq ? *thread->state->rseq_cs : 0;
    if (!descriptor || descriptor == last_seen || is_runtime_memory(descriptor, descriptor + 1))
        return;
    last_seen = descriptor;
    if (read_descriptor(descriptor, &sequence) && learn(sequence) && address != sequence.start)
        monitor_tell(MESSAGE_WARNING, 0,
                     "has a restartable sequence whose descriptor no instruction names, so that its first runs could "
                     "not have been aborted");
}

uint64_t rseq_interrupted_address(const struct thread *thread, uint64_t address)
{
    const struct sequence *sequence = thread->has_rseq ? sequence_from(address) : NULL;
    return sequence && sequence->start <= address && rseq_abort(thread, sequence->signature) ? sequence->abort
                                                                                             : address;
}

long rseq_syscall(struct thread *thread, const uint64_t arguments[6])
{
    long result = guest_syscall(SYS_rseq, arguments);
    if (result != 0)
        return result;
    thread->has_rseq = !(arguments[2] & RSEQ_FLAG_UNREGISTER);
    thread->rseq_signature = (uint32_t)arguments[3];
    thread->state->rseq_cs =
        thread->has_rseq ? (uint64_t *)(arguments[0] + offsetof(struct rseq, rseq_cs)) : &thread->idle_rseq_cs;
    return 0;
}

bool rseq_abort(const struct thread *thread, uint32_t signature)
{
    *thread->state->rseq_cs = 0;
    return signature == thread->rseq_signature;
}

void rseq_leave_gate(const struct thread *thread)
{
    if (sequence_count && thread->has_rseq)
        *thread->state->rseq_cs = 0;
    thread->state->has_entered_kernel = false;
}

static void emit_restore(void)
{
    emit_load(&block_code, RCX, STATE(guard_spills[0]));
    emit_load(&block_code, RDX, STATE(guard_spills[1]));
}

/* The way out lies within the block, because the kernel takes it before it tells us of a fault. */
struct rseq_cs *rseq_begin_guard(const struct sequence *sequence, const struct block *block, unsigned borrowed)
{
    struct code *code = &block_code;
    struct rseq_cs *guard = (void *)ALIGN_UP((uint64_t)allocate_forever(2 * sizeof *guard), sizeof *guard);
    EMIT(code, 0xeb, 0); /* jmp over the way out */
    uint8_t *skipped = code->next;
    emit_u32(code, sequence->signature);
    guard->abort_ip = (uint64_t)code->next;
    emit_restore();
    if (borrowed != NO_REGISTER)
        emit_load(code, borrowed, STATE(spill));
    struct link link = {sequence->abort, .signature = sequence->signature, .block = block_id(block),
                        .kind = LINK_ABORT};
    emit_jump(code, ALWAYS, emit_exit(link_new(link)));
    skipped[-1] = (uint8_t)(code->next - skipped);

    emit_store(code, STATE(guard_spills[0]), RCX);
    emit_store(code, STATE(guard_spills[1]), RDX);
    emit_load(code, RDX, STATE(rseq_cs));
    emit_constant(code, RCX, (uint64_t)guard);
    EMIT(code, 0x48, 0x87, 0x0a); /* xchg [rdx], rcx */
    guard->start_ip = (uint64_t)code->next;
    EMIT(code, 0xe3, (uint8_t)(guard->abort_ip - guard->start_ip - 2)); /* jrcxz */
    emit_restore();
    return guard;
}

void rseq_end_guard(struct rseq_cs *guard)
{
    guard->post_commit_offset = (uint64_t)block_code.next - guard->start_ip;
}
