#include "count/channel.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct fd_control {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
};

bool channel_receive(int socket_fd, struct message *message, int *fd)
{
    struct fd_control control = {0};
    *message = (struct message){0};
    struct msghdr header = {.msg_iov = &(struct iovec){message, sizeof *message - 1},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    ssize_t size;
    /* A process that dies with an answer unread resets the socket, ahead of what it had sent. */
    while ((size = recvmsg(socket_fd, &header, MSG_CMSG_CLOEXEC)) < 0 && (errno == EINTR || errno == ECONNRESET))
        continue;
    const struct cmsghdr *rights = size > 0 ? CMSG_FIRSTHDR(&header) : NULL;
    *fd = -1;
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len >= CMSG_LEN(sizeof *fd))
        memcpy(fd, CMSG_DATA(rights), sizeof *fd);
    return size > 0;
}

void channel_answer(int socket_fd, uint64_t value, int fd)
{
    struct fd_control control = {0};
    struct cmsghdr *rights = (struct cmsghdr *)control.bytes;
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    struct msghdr header = {.msg_iov = &(struct iovec){&value, sizeof value},
                            .msg_iovlen = 1,
                            .msg_control = fd < 0 ? NULL : &control,
                            .msg_controllen = fd < 0 ? 0 : sizeof control};
    sendmsg(socket_fd, &header, MSG_NOSIGNAL | MSG_DONTWAIT);
}

struct ucred socket_peer(int socket_fd)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}
