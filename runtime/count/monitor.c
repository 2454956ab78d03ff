#include "monitor.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>

enum {
    EXIT_REFUSED = 125
};

struct fd_message {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
};

static struct task_group *starting_group; /* stands in while GS leads to no thread */

static int own_socket(void)
{
    return (starting_group ? starting_group : current_thread()->group)->socket_fd;
}

static bool send_message(int socket_fd, const struct message *message, int fd)
{
    struct fd_message control = {0};
    struct cmsghdr *rights = (struct cmsghdr *)control.bytes;
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    struct msghdr header = {.msg_iov = &(struct iovec){(void *)message, sizeof *message},
                            .msg_iovlen = 1,
                            .msg_control = fd < 0 ? NULL : &control,
                            .msg_controllen = fd < 0 ? 0 : sizeof control};
    long result;
    while ((result = SYS(sendmsg, socket_fd, &header, MSG_NOSIGNAL)) == -EINTR)
        continue;
    return result > 0;
}

static uint64_t receive_answer(int socket_fd, int *fd)
{
    uint64_t answer = 0;
    struct fd_message control = {0};
    struct msghdr header = {.msg_iov = &(struct iovec){&answer, sizeof answer},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    while (SYS(recvmsg, socket_fd, &header, 0) == -EINTR)
        continue;
    struct cmsghdr *rights = (struct cmsghdr *)control.bytes;
    if (fd && rights->cmsg_len == CMSG_LEN(sizeof *fd))
        memcpy(fd, CMSG_DATA(rights), sizeof *fd);
    return answer;
}

void monitor_use_group(struct task_group *group)
{
    starting_group = group;
}

int monitor_introduce(struct task_group *group)
{
    /* The program may have used up its descriptors, or lowered the limit below ours. */
    struct rlimit limit = {0};
    SYS(getrlimit, RLIMIT_NOFILE, &limit);
    SYS(setrlimit, RLIMIT_NOFILE, (&(struct rlimit){limit.rlim_max, limit.rlim_max}));

    int ends[2] = {-1, -1};
    if (is_error(SYS(socketpair, AF_UNIX, SOCK_SEQPACKET, 0, ends)))
        refuse("a new process has no file descriptor left with which to be counted");
    bool is_heard = send_message(group->socket_fd, &(struct message){.kind = MESSAGE_HELLO}, ends[1]);
    SYS(close, ends[1]);
    if (is_error(SYS(dup2, ends[0], group->socket_fd))) {
        SYS(close, group->socket_fd);
        group->socket_fd = ends[0];
    } else {
        SYS(close, ends[0]);
    }
    int memory_fd = -1;
    if (is_heard)
        receive_answer(group->socket_fd, &memory_fd);
    SYS(setrlimit, RLIMIT_NOFILE, &limit);
    return memory_fd;
}

static bool send_text(enum message_kind kind, uint64_t value, const char *text, int fd)
{
    struct message message = {.kind = kind, .value = value};
    append_text(message.text, sizeof message.text, text ? text : "");
    return send_message(own_socket(), &message, fd);
}

uint64_t monitor_ask(enum message_kind kind, uint64_t value, const char *text, int fd, int *answer_fd)
{
    return send_text(kind, value, text, fd) ? receive_answer(own_socket(), answer_fd) : 0;
}

void monitor_tell(enum message_kind kind, uint64_t value, const char *text)
{
    send_text(kind, value, text, -1);
}

void monitor_move_socket(struct task_group *group)
{
    lock();
    long moved = -1;
    for (int lowest = group->socket_fd; is_error(moved) && lowest >= 0; lowest--)
        moved = SYS(fcntl, group->socket_fd, F_DUPFD, lowest);
    if (is_error(moved))
        refuse("the program needs the file descriptor with which it is counted");
    SYS(close, group->socket_fd);
    group->socket_fd = (int)moved;
    unlock();
}

void refuse(const char *reason)
{
    if (!send_text(MESSAGE_REFUSAL, 0, reason, -1)) {
        char line[512] = "hotlens: ";
        append_text(line, sizeof line - 1, reason);
        append_text(line, sizeof line, "\n");
        SYS(write, 2, line, strlen(line));
    }
    for (;;)
        SYS(exit_group, EXIT_REFUSED);
}

void refuse_at(const char *reason, uint64_t address)
{
    char text[256] = "";
    append_text(text, sizeof text, reason);
    append_text(text, sizeof text, ", at 0x");
    append_number(text, sizeof text, address, 16);
    refuse(text);
}

void refuse_for_size(void)
{
    refuse("the program has run or rewritten more code than the engine has room for");
}
