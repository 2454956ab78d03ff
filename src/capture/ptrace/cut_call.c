#include "capture/ptrace/cut_call.h"

#include "base/clock.h"
#include "capture/ptrace/task_files.h"

#include <errno.h>
#include <glib.h>
#include <limits.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#define LARGEST_TRANSFER UINT64_C(0x7ffff000) /* MAX_RW_COUNT: the kernel cuts longer ones itself */

enum timeout_form {
    TIMEOUT_NONE,
    TIMEOUT_HIDDEN,
    TIMEOUT_MILLISECONDS,
    TIMEOUT_TIMESPEC,
};

enum buffer_form {
    BUFFER_NONE,
    BUFFER_PLAIN,   /* (fd, bytes, size) */
    BUFFER_VECTOR,  /* (fd, iovec, count) */
    BUFFER_MESSAGE, /* (fd, msghdr, flags) */
    BUFFER_RANDOM,  /* (bytes, size) */
    BUFFER_FILE,    /* from one descriptor to another; the kernel moves the offsets on */
};

static const struct call_form {
    long number;
    enum timeout_form timeout;
    int timeout_argument;
    int timeout_result;
    enum buffer_form buffer;
    int size_argument;
    long piece_call; /* moves one plain buffer in the same direction */
} forms[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, .timeout = TIMEOUT_MILLISECONDS, 3},
#endif
    {SYS_epoll_pwait, .timeout = TIMEOUT_MILLISECONDS, 3},
    {SYS_epoll_pwait2, .timeout = TIMEOUT_TIMESPEC, 3},
    {SYS_io_getevents, .timeout = TIMEOUT_TIMESPEC, 4},
    {SYS_rt_sigtimedwait, .timeout = TIMEOUT_TIMESPEC, 2, -EAGAIN},
    {SYS_semtimedop, .timeout = TIMEOUT_TIMESPEC, 3, -EAGAIN},
    {SYS_semop, .timeout = TIMEOUT_NONE},
    {SYS_io_uring_enter, .timeout = TIMEOUT_HIDDEN},
    {SYS_accept, .timeout = TIMEOUT_HIDDEN},
    {SYS_accept4, .timeout = TIMEOUT_HIDDEN},
    {SYS_connect, .timeout = TIMEOUT_HIDDEN},
    {SYS_recvmmsg, .timeout = TIMEOUT_HIDDEN},
    {SYS_sendmmsg, .timeout = TIMEOUT_HIDDEN},
    {SYS_splice, .timeout = TIMEOUT_HIDDEN},
    {SYS_preadv2, .timeout = TIMEOUT_HIDDEN},
    {SYS_pwritev2, .timeout = TIMEOUT_HIDDEN},
    {SYS_read, TIMEOUT_HIDDEN, .buffer = BUFFER_PLAIN, 2, SYS_read},
    {SYS_pread64, TIMEOUT_NONE, .buffer = BUFFER_PLAIN, 2, SYS_read},
    {SYS_readv, TIMEOUT_HIDDEN, .buffer = BUFFER_VECTOR, 0, SYS_read},
    {SYS_preadv, TIMEOUT_NONE, .buffer = BUFFER_VECTOR, 0, SYS_read},
    {SYS_write, TIMEOUT_HIDDEN, .buffer = BUFFER_PLAIN, 2, SYS_write},
    {SYS_writev, TIMEOUT_HIDDEN, .buffer = BUFFER_VECTOR, 0, SYS_write},
    {SYS_recvfrom, TIMEOUT_HIDDEN, .buffer = BUFFER_PLAIN, 2, SYS_recvfrom},
    {SYS_recvmsg, TIMEOUT_HIDDEN, .buffer = BUFFER_MESSAGE, 0, SYS_recvfrom},
    {SYS_sendto, TIMEOUT_HIDDEN, .buffer = BUFFER_PLAIN, 2, SYS_sendto},
    {SYS_sendmsg, TIMEOUT_HIDDEN, .buffer = BUFFER_MESSAGE, 0, SYS_sendto},
    {SYS_getrandom, TIMEOUT_NONE, .buffer = BUFFER_RANDOM, 1, SYS_getrandom},
    {SYS_sendfile, TIMEOUT_HIDDEN, .buffer = BUFFER_FILE, 3, SYS_sendfile},
    {SYS_copy_file_range, TIMEOUT_NONE, .buffer = BUFFER_FILE, 4, SYS_copy_file_range},
};

static const struct call_form *form_of(long number)
{
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        if (forms[i].number == number)
            return &forms[i];
    return NULL;
}

bool call_is_a_wait(long number)
{
    static const long waits[] = {
#ifdef SYS_poll
        SYS_poll,     SYS_select,        SYS_pause,           SYS_epoll_wait,
#endif
        SYS_futex,    SYS_nanosleep,     SYS_clock_nanosleep, SYS_restart_syscall, SYS_ppoll,        SYS_pselect6,
        SYS_wait4,    SYS_waitid,        SYS_epoll_pwait,     SYS_epoll_pwait2,    SYS_read,         SYS_readv,
        SYS_recvfrom, SYS_recvmsg,       SYS_recvmmsg,        SYS_accept,          SYS_accept4,      SYS_connect,
        SYS_semop,    SYS_semtimedop,    SYS_msgrcv,          SYS_mq_timedreceive, SYS_io_getevents, SYS_io_pgetevents,
        SYS_flock,    SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_io_uring_enter,  SYS_fsync,        SYS_fdatasync,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(waits); i++)
        if (waits[i] == number)
            return true;
    return false;
}

static uint64_t message_flags(const struct call_form *form, const struct system_call *call)
{
    return (uint32_t)call->arguments[form->buffer == BUFFER_MESSAGE ? 2 : 3];
}

bool cut_call_is_possible(const struct system_call *call)
{
    const struct call_form *form = form_of(call->number);
    if (!form || call->result == -EINTR)
        return form;
    if (call->result <= 0 || form->buffer == BUFFER_NONE)
        return false;
    if (form->piece_call == SYS_recvfrom && !(message_flags(form, call) & MSG_WAITALL))
        return false;
    return !form->size_argument || (uint64_t)call->result < call->arguments[form->size_argument];
}

static uint64_t timeout_of(pid_t tid, const struct call_form *form, const struct system_call *call)
{
    uint64_t argument = call->arguments[form->timeout_argument];
    struct timespec span;
    switch (form->timeout) {
    case TIMEOUT_HIDDEN:
        return UNKNOWN_TIMEOUT;
    case TIMEOUT_MILLISECONDS:
        return (int)argument > 0 ? (uint32_t)argument * NS_PER_MS : 0;
    case TIMEOUT_TIMESPEC:
        if (!argument || tracee_read_memory(tid, argument, &span, sizeof span) != sizeof span || span.tv_sec > INT_MAX)
            return 0;
        return (uint64_t)span.tv_sec * NS_PER_SECOND + (uint64_t)span.tv_nsec;
    case TIMEOUT_NONE:
        break;
    }
    return 0;
}

static bool is_stream_socket(const char *path)
{
    char protocol[32] = "";
    return getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
           (strstr(protocol, "TCP") || g_str_equal(protocol, "UNIX-STREAM"));
}

static bool is_endless_device(const struct stat *file)
{
    unsigned unit = minor(file->st_rdev); /* zero, full, random, urandom */
    return S_ISCHR(file->st_mode) && major(file->st_rdev) == MEM_MAJOR && (unit == 5 || (unit >= 7 && unit <= 9));
}

static bool is_terminal(const struct stat *file)
{
    unsigned driver = major(file->st_rdev);
    return S_ISCHR(file->st_mode) &&
           (driver == TTY_MAJOR || driver == TTYAUX_MAJOR || driver == UNIX98_PTY_SLAVE_MAJOR);
}

/* Whether the call would have moved every byte, had nothing interrupted it. */
static bool promises_all(pid_t tid, const struct call_form *form, const struct system_call *call)
{
    if (form->piece_call == SYS_getrandom || form->piece_call == SYS_copy_file_range)
        return true;
    int fd = (int)call->arguments[0];
    char path[48];
    g_snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    struct stat file;
    if (stat(path, &file) != 0)
        return false;

    const uint64_t plain_flags = MSG_WAITALL | MSG_NOSIGNAL | MSG_MORE | MSG_EOR | MSG_CMSG_CLOEXEC;
    switch (form->piece_call) {
    case SYS_read:
        return is_endless_device(&file);
    case SYS_write:
        return (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || is_terminal(&file) || is_endless_device(&file)) &&
               task_descriptor_blocks(tid, fd);
    case SYS_sendfile:
        return !S_ISFIFO(file.st_mode) && task_descriptor_blocks(tid, fd);
    default:
        return !(message_flags(form, call) & ~plain_flags) &&
               (form->piece_call == SYS_sendto || is_stream_socket(path)) && task_descriptor_blocks(tid, fd);
    }
}

/* Puts the rest of the buffer in which the transfer stopped into the arguments of a plain call. */
static bool find_piece(pid_t tid, uint64_t vector_address, uint64_t count, uint64_t done, struct system_call *piece)
{
    struct iovec vector[IOV_MAX];
    count = tracee_read_memory(tid, vector_address, vector, MIN(count, IOV_MAX) * sizeof *vector) / sizeof *vector;
    for (size_t i = 0; i < count; i++) {
        if (done < vector[i].iov_len) {
            piece->arguments[1] = (uint64_t)vector[i].iov_base + done;
            piece->arguments[2] = vector[i].iov_len - done;
            return true;
        }
        done -= vector[i].iov_len;
    }
    return false;
}

static bool find_message_piece(pid_t tid, const struct system_call *call, struct system_call *piece)
{
    struct msghdr message;
    if (tracee_read_memory(tid, call->arguments[1], &message, sizeof message) != sizeof message)
        return false;
    /* A plain receive would drop the descriptors that came with the rest. */
    if (call->number == SYS_recvmsg && message.msg_control)
        return false;
    return find_piece(tid, (uint64_t)message.msg_iov, message.msg_iovlen, (uint64_t)call->result, piece);
}

static bool find_rest(pid_t tid, const struct call_form *form, const struct system_call *call, struct system_call *rest)
{
    uint64_t done = (uint64_t)call->result;
    *rest = *call;
    rest->number = form->piece_call;
    if (form->piece_call == SYS_sendto || form->piece_call == SYS_recvfrom) {
        rest->arguments[3] = message_flags(form, call);
        rest->arguments[4] = rest->arguments[5] = 0; /* the first part has dealt with the address */
    }
    if (form->buffer == BUFFER_VECTOR && !find_piece(tid, call->arguments[1], call->arguments[2], done, rest))
        return false;
    if (form->buffer == BUFFER_MESSAGE && !find_message_piece(tid, call, rest))
        return false;
    if (form->buffer == BUFFER_PLAIN || form->buffer == BUFFER_RANDOM)
        rest->arguments[form->size_argument - 1] += done;

    uint64_t *size = &rest->arguments[form->size_argument ? form->size_argument : 2];
    *size = MIN(form->size_argument ? *size - done : *size, LARGEST_TRANSFER - done);
    return done < LARGEST_TRANSFER;
}

struct remedy cut_call_remedy(pid_t tid, const struct system_call *call)
{
    struct remedy remedy = {.call = *call};
    if (!cut_call_is_possible(call))
        return remedy;
    const struct call_form *form = form_of(call->number);
    if (call->result == -EINTR) {
        remedy.kind = REMEDY_RESTART;
        remedy.timeout_ns = timeout_of(tid, form, call);
        remedy.timeout_result = form->timeout_result;
    } else if (find_rest(tid, form, call, &remedy.call) && promises_all(tid, form, call)) {
        remedy.kind = REMEDY_CONTINUE;
        /* Zeros and random bytes are as good in any order. */
        remedy.needs_tracer = form->piece_call != SYS_read && form->piece_call != SYS_getrandom;
        remedy.timeout_ns = remedy.needs_tracer ? UNKNOWN_TIMEOUT : 0;
    }
    return remedy;
}
