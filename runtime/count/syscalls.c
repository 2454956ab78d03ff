#include "syscalls.h"

#include "clone.h"
#include "exec.h"
#include "mappings.h"
#include "monitor.h"
#include "own_memory.h"
#include "own_path.h"
#include "routines.h"
#include "rseq.h"
#include "signal_actions.h"
#include "signal_frame.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/prctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    ARCH_SHADOW_STACK_FIRST = 0x5001,
    ARCH_SHADOW_STACK_LAST = 0x5005,
};

/* A handler starts from the mask that such a call waits with, which its context does not show. */
static long wait_with_mask(struct thread *thread, long number, const uint64_t arguments[6], uint64_t mask_address)
{
    uint64_t mask = 0;
    bool has_mask = mask_address && guest_read(&mask, mask_address, sizeof mask);
    long result = guest_syscall(number, arguments);
    if (has_mask && result == -EINTR && thread->state->has_signal)
        thread->held.handler_mask = mask;
    return result;
}

static long run_pselect(struct thread *thread, const uint64_t arguments[6])
{
    uint64_t mask_address = 0;
    if (arguments[5])
        guest_read(&mask_address, arguments[5], sizeof mask_address);
    return wait_with_mask(thread, SYS_pselect6, arguments, mask_address);
}

static long run_arch_prctl(struct thread *thread, const uint64_t arguments[6])
{
    if (arguments[0] == ARCH_SET_GS)
        refuse("the program uses the GS segment, which counting needs for itself");
    if (arguments[0] == ARCH_GET_GS)
        return guest_write(arguments[1], &(uint64_t){0}, sizeof(uint64_t)) ? 0 : -EFAULT;
    if (arguments[0] >= ARCH_SHADOW_STACK_FIRST && arguments[0] <= ARCH_SHADOW_STACK_LAST)
        return -EINVAL;
    long result = guest_syscall(SYS_arch_prctl, arguments);
    if (arguments[0] == ARCH_SET_FS && result == 0)
        thread->state->fs_base = arguments[1];
    return result;
}

static long set_limit(long number, const uint64_t arguments[6], unsigned resource, uint64_t limit_address)
{
    struct rlimit limit;
    if ((resource == RLIMIT_AS || resource == RLIMIT_DATA) && limit_address &&
        guest_read(&limit, limit_address, sizeof limit) && limit.rlim_cur != RLIM_INFINITY)
        monitor_tell(MESSAGE_WARNING, 0, "limited its address space, of which the engine has taken several GB");
    return guest_syscall(number, arguments);
}

static long close_range_around_socket(const struct thread *thread, const uint64_t arguments[6])
{
    unsigned first = arguments[0];
    unsigned last = arguments[1];
    unsigned socket_fd = thread->group->socket_fd;
    if (socket_fd < first || socket_fd > last)
        return guest_syscall(SYS_close_range, arguments);
    long result = first < socket_fd ? SYS(close_range, first, socket_fd - 1, arguments[2]) : 0;
    return result == 0 && last > socket_fd ? SYS(close_range, socket_fd + 1, last, arguments[2]) : result;
}

static long run_on_descriptor(struct thread *thread, long number, const uint64_t arguments[6])
{
    if ((int)arguments[0] == thread->group->socket_fd)
        return -EBADF;
    if ((number == SYS_dup2 || number == SYS_dup3) && (int)arguments[1] == thread->group->socket_fd)
        monitor_move_socket(thread->group);
    return guest_syscall(number, arguments);
}

static long run_on_file(struct thread *thread, long number, uint64_t arguments[6])
{
    switch (number) {
    case SYS_close_range:
        return close_range_around_socket(thread, arguments);
    case SYS_close:
    case SYS_dup:
    case SYS_dup2:
    case SYS_dup3:
    case SYS_fcntl:
    case SYS_ioctl:
    case SYS_fstat:
        return run_on_descriptor(thread, number, arguments);
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
        return own_memory_write_syscall(number, arguments);
    case SYS_newfstatat:
    case SYS_statx:
        if ((int)arguments[0] == thread->group->socket_fd)
            return -EBADF;
        __attribute__((fallthrough));
    default:
        own_memory_note_open(number, arguments);
        return own_path_syscall(number, arguments);
    }
}

static long run(struct thread *thread, struct registers *registers, long number, uint64_t arguments[6],
                uint64_t next_address)
{
    switch (number) {
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_madvise:
    case SYS_shmat:
    case SYS_shmdt:
        return mappings_syscall(number, arguments);
    case SYS_rt_sigaction:
        return signal_action_syscall(thread, arguments);
    case SYS_sigaltstack:
        return altstack_syscall(thread, arguments, registers->general[RSP]);
    case SYS_rt_sigreturn:
        signal_frame_return(thread, registers->general[RSP]);
        return SYSCALL_NOT_STARTED;
    case SYS_rt_sigsuspend:
        return wait_with_mask(thread, number, arguments, arguments[0]);
    case SYS_ppoll:
        return wait_with_mask(thread, number, arguments, arguments[3]);
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return wait_with_mask(thread, number, arguments, arguments[4]);
    case SYS_pselect6:
        return run_pselect(thread, arguments);
    case SYS_fork:
    case SYS_vfork:
    case SYS_clone:
    case SYS_clone3:
        return clone_syscall(thread, registers, number, arguments, next_address);
    case SYS_exit:
        return exit_syscall(thread, (long)arguments[0]);
    case SYS_execve:
        return exec_syscall(thread, (uint64_t[]){AT_FDCWD, arguments[0], arguments[1], arguments[2], 0, 0});
    case SYS_execveat:
        return exec_syscall(thread, arguments);
    case SYS_arch_prctl:
        return run_arch_prctl(thread, arguments);
    case SYS_setrlimit:
        return set_limit(number, arguments, arguments[0], arguments[1]);
    case SYS_prlimit64:
        return set_limit(number, arguments, arguments[1], arguments[2]);
    case SYS_mlockall: /* or all that the runtime has reserved would take memory */
        arguments[0] |= arguments[0] ? MCL_ONFAULT : 0;
        return guest_syscall(number, arguments);
    case SYS_rseq:
        return rseq_syscall(thread, arguments);
    case SYS_prctl:
        return arguments[0] == PR_SET_SYSCALL_USER_DISPATCH ? -EINVAL : guest_syscall(number, arguments);
    default:
        return run_on_file(thread, number, arguments);
    }
}

bool syscall_run(struct thread *thread, struct registers *registers, uint64_t next_address)
{
    uint64_t *general = registers->general;
    uint64_t arguments[6] = {general[RDI], general[RSI], general[RDX], general[R10], general[R8], general[R9]};
    if (thread->state->has_signal)
        return false;
    if (thread->has_rseq && *thread->state->rseq_cs) {
        lock();
        sequences_notice_current(thread, next_address);
        unlock();
    }
    general[RCX] = next_address;
    general[R11] = registers->flags;
    long result = run(thread, registers, (int)general[RAX], arguments, next_address);
    if (result == SYSCALL_NOT_STARTED)
        return false;
    general[RAX] = result;
    return true;
}
