/* A stopped thread's registers and memory: all that depends on the processor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

struct registers {
    struct user_regs_struct raw;
    bool is_32_bit; /* then only `pc` is known */
    uint64_t pc;
    uint64_t sp;
};

struct system_call {
    long number;
    uint64_t arguments[6];
    int64_t result; /* -errno on failure */
};

enum {
    PERF_REGISTER_LIMIT = 64
};

bool tracee_read_registers(pid_t tid, struct registers *registers);
struct registers tracee_registers_at(uint64_t sp, uint64_t pc); /* the others hold no address */
void tracee_perf_registers(const struct registers *registers, uint64_t values[PERF_REGISTER_LIMIT]);

/* Returns how many bytes were readable. */
size_t tracee_read_memory(pid_t tid, uint64_t address, void *bytes, size_t size);

/* What the registers hold if the thread is in a system call, at no cost. The first argument may be the result. */
struct system_call tracee_presume_call(const struct registers *registers);
bool tracee_is_at_call(pid_t tid, const struct registers *registers);
bool tracee_is_entering_call(const struct registers *registers); /* in a system-call stop */

/* Completes a presumed call. False if the thread is not just returning from one. */
bool tracee_confirm_call(pid_t tid, const struct registers *registers, struct system_call *call);

/* Given the registers at the return from a call, these make the thread issue `call` there, or return `result`. */
void tracee_repeat_call(pid_t tid, const struct registers *registers, const struct system_call *call);
void tracee_return_from_call(pid_t tid, const struct registers *registers, int64_t result);

/* Makes a thread that has just exec'd call execve on `path` with the same arguments and environment. */
bool tracee_repeat_exec(pid_t tid, const struct registers *registers, const char *path);
