#include "capture/ptrace/tracee.h"

#include "base/cursor.h"
#include "capture/ptrace/task_files.h"
#include "unwind/unwind.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

static bool write_registers(pid_t tid, struct user_regs_struct *raw)
{
    return ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){raw, sizeof *raw}) == 0;
}

size_t tracee_read_memory(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
    ssize_t copied =
        process_vm_readv(tid, &(struct iovec){bytes, size}, 1, &(struct iovec){(void *)address, size}, 1, 0);
    return copied < 0 ? 0 : (size_t)copied;
}

#if defined(__x86_64__)

#define HOST_ARCH UNWIND_X86_64
#define PC_FIELD rip
#define SP_FIELD rsp
#define RESULT_FIELD rax
#define PC_INDEX_32_BIT 12

/* mov $59 (execve), %eax; syscall; mov $126, %edi; mov $231 (exit_group), %eax; syscall */
static const uint8_t exec_code[24] = {0xb8, 59, 0,    0,   0, 0x0f, 0x05, 0xbf, 126, 0,
                                      0,    0,  0xb8, 231, 0, 0,    0,    0x0f, 0x05};

static void set_exec_arguments(struct user_regs_struct *raw, uint64_t path, uint64_t argv, uint64_t environment)
{
    raw->rdi = path;
    raw->rsi = argv;
    raw->rdx = environment;
}

static void list_in_perf_order(const struct user_regs_struct *raw, uint64_t all[PERF_REGISTER_LIMIT])
{
    const uint64_t ordered[] = {raw->rax, raw->rbx,    raw->rcx, raw->rdx, raw->rsi, raw->rdi, raw->rbp, raw->rsp,
                                raw->rip, raw->eflags, raw->cs,  raw->ss,  raw->ds,  raw->es,  raw->fs,  raw->gs,
                                raw->r8,  raw->r9,     raw->r10, raw->r11, raw->r12, raw->r13, raw->r14, raw->r15};
    memcpy(all, ordered, sizeof ordered);
}

struct system_call tracee_presume_call(const struct registers *registers)
{
    const struct user_regs_struct *raw = &registers->raw;
    return (struct system_call){registers->is_32_bit ? -1 : (long)raw->orig_rax,
                                {raw->rdi, raw->rsi, raw->rdx, raw->r10, raw->r8, raw->r9},
                                (int64_t)raw->rax};
}

bool tracee_is_at_call(G_GNUC_UNUSED pid_t tid, const struct registers *registers)
{
    return !registers->is_32_bit && (int64_t)registers->raw.orig_rax >= 0;
}

bool tracee_is_entering_call(const struct registers *registers)
{
    return (int64_t)registers->raw.rax == -ENOSYS;
}

/* `syscall` leaves its return address in rcx. `int $0x80`, whose numbers differ, does not. */
bool tracee_confirm_call(pid_t tid, const struct registers *registers, G_GNUC_UNUSED struct system_call *call)
{
    return tracee_is_at_call(tid, registers) && registers->raw.rcx == registers->pc;
}

void tracee_repeat_call(pid_t tid, const struct registers *registers, const struct system_call *call)
{
    struct user_regs_struct raw = registers->raw;
    raw.rip -= 2;
    raw.rax = (uint64_t)call->number;
    raw.rdi = call->arguments[0];
    raw.rsi = call->arguments[1];
    raw.rdx = call->arguments[2];
    raw.r10 = call->arguments[3];
    raw.r8 = call->arguments[4];
    raw.r9 = call->arguments[5];
    write_registers(tid, &raw);
}

#elif defined(__aarch64__)

#define HOST_ARCH UNWIND_AARCH64
#define PC_FIELD pc
#define SP_FIELD sp
#define RESULT_FIELD regs[0]
#define PC_INDEX_32_BIT 15
#define SVC_0 0xd4000001

/* mov x0, x3; mov x8, #221 (execve); svc #0; mov x0, #126; mov x8, #94 (exit_group); svc #0 */
static const uint32_t exec_code[] = {0xaa0303e0, 0xd2801ba8, SVC_0, 0xd2800fc0, 0xd2800bc8, SVC_0};

static void set_exec_arguments(struct user_regs_struct *raw, uint64_t path, uint64_t argv, uint64_t environment)
{
    raw->regs[3] = path; /* the result of the first execve is yet to be stored in x0 */
    raw->regs[1] = argv;
    raw->regs[2] = environment;
}

static void list_in_perf_order(const struct user_regs_struct *raw, uint64_t all[PERF_REGISTER_LIMIT])
{
    memcpy(all, raw, offsetof(struct user_regs_struct, pstate));
}

struct system_call tracee_presume_call(const struct registers *registers)
{
    struct system_call call = {.number = registers->is_32_bit ? -1 : (int)registers->raw.regs[8],
                               .result = (int64_t)registers->raw.regs[0]};
    memcpy(call.arguments, registers->raw.regs, sizeof call.arguments);
    return call;
}

static bool is_svc(pid_t tid, uint64_t address)
{
    uint32_t instruction;
    return tracee_read_memory(tid, address, &instruction, sizeof instruction) && instruction == SVC_0;
}

/* Before it stops a thread, the kernel forgets its call, and steps back to the svc if it means to restart it. */
bool tracee_is_at_call(pid_t tid, const struct registers *registers)
{
    return !registers->is_32_bit && (is_svc(tid, registers->pc - 4) || is_svc(tid, registers->pc));
}

bool tracee_is_entering_call(const struct registers *registers)
{
    return registers->raw.regs[7] == 0;
}

static bool set_call_number(pid_t tid, int number)
{
    return ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &(struct iovec){&number, sizeof number}) == 0;
}

/* The result has replaced the first argument. ptrace does not show the kernel's copy of it, but /proc does, for as long
 * as the thread has a call number. */
bool tracee_confirm_call(pid_t tid, const struct registers *registers, struct system_call *call)
{
    if (registers->is_32_bit || !is_svc(tid, registers->pc - 4) || !set_call_number(tid, (int)call->number))
        return false;
    bool is_known = task_first_argument(tid, &call->arguments[0]);
    set_call_number(tid, -1);
    return is_known;
}

void tracee_repeat_call(pid_t tid, const struct registers *registers, const struct system_call *call)
{
    struct user_regs_struct raw = registers->raw;
    raw.pc -= 4;
    raw.regs[8] = (uint64_t)call->number;
    memcpy(raw.regs, call->arguments, sizeof call->arguments);
    write_registers(tid, &raw);
}

#else
#error "the ptrace sampler knows x86-64 and AArch64"
#endif

bool tracee_read_registers(pid_t tid, struct registers *registers)
{
    *registers = (struct registers){0};
    struct iovec into = {&registers->raw, sizeof registers->raw};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &into) != 0)
        return false;
    registers->is_32_bit = into.iov_len < sizeof registers->raw;
    if (registers->is_32_bit) {
        registers->pc = load_u32((const uint32_t *)&registers->raw + PC_INDEX_32_BIT);
    } else {
        registers->pc = registers->raw.PC_FIELD;
        registers->sp = registers->raw.SP_FIELD;
    }
    return true;
}

struct registers tracee_registers_at(uint64_t sp, uint64_t pc)
{
    struct registers registers = {.pc = pc, .sp = sp};
    memset(&registers.raw, 1, sizeof registers.raw); /* a zero would pass for the end of the stack */
    registers.raw.PC_FIELD = pc;
    registers.raw.SP_FIELD = sp;
    return registers;
}

void tracee_perf_registers(const struct registers *registers, uint64_t values[PERF_REGISTER_LIMIT])
{
    uint64_t all[PERF_REGISTER_LIMIT] = {0};
    if (!registers->is_32_bit)
        list_in_perf_order(&registers->raw, all);
    for (uint64_t mask = unwind_register_mask(HOST_ARCH); mask; mask &= mask - 1)
        *values++ = all[__builtin_ctzll(mask)];
}

void tracee_return_from_call(pid_t tid, const struct registers *registers, int64_t result)
{
    struct user_regs_struct raw = registers->raw;
    raw.RESULT_FIELD = (uint64_t)result;
    write_registers(tid, &raw);
}

/* Whole words; works on read-only pages too. */
static bool poke(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    for (size_t offset = 0; offset < size; offset += 8)
        if (ptrace(PTRACE_POKEDATA, tid, address + offset, load_u64((const uint8_t *)bytes + offset)) != 0)
            return false;
    return true;
}

/* The code overwrites the entry point of an image that it is about to discard. The stack holds argc, argv and envp. */
bool tracee_repeat_exec(pid_t tid, const struct registers *registers, const char *path)
{
    uint64_t argc;
    if (registers->is_32_bit || !tracee_read_memory(tid, registers->sp, &argc, sizeof argc))
        return false;
    size_t size = (strlen(path) + 8) & ~(size_t)7;
    g_autofree char *padded = g_strndup(path, size);
    struct user_regs_struct raw = registers->raw;
    set_exec_arguments(&raw, registers->sp - size, registers->sp + 8, registers->sp + 8 * (argc + 2));
    return poke(tid, registers->sp - size, padded, size) && poke(tid, registers->pc, exec_code, sizeof exec_code) &&
           write_registers(tid, &raw);
}
