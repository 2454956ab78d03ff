/* hotlens's end of a process's socket. */
#pragma once

#include "count/shared.h"

#include <sys/socket.h>

/* False once the process has exited or exec'd. `*fd` is the descriptor that came with the message, or -1. */
bool channel_receive(int socket_fd, struct message *message, int *fd);
void channel_answer(int socket_fd, uint64_t value, int fd); /* `fd` may be -1 */

struct ucred socket_peer(int socket_fd); /* with a uid of -1 if it is unknown */
