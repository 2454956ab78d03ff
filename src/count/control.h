/* Steering a running count from another process of the same user. */
#pragma once

#include "base/parse.h"
#include <sys/un.h>

enum control_action {
    CONTROL_STATUS,
    CONTROL_STACKS,
    CONTROL_ZERO,
    CONTROL_DUMP,
    CONTROL_INSTRUMENT_ON,
    CONTROL_INSTRUMENT_OFF,
};

struct control_request {
    enum control_action action;
    uint32_t pid;     /* of hotlens, or of one of its processes; 0 for any */
    char reason[256]; /* of a dump */
};

/* Sends it to each count of this user's, and returns what they answer. Fails if none takes it. */
char *control_send(const struct control_request *request, GError **error);

/* An abstract socket, so that nothing is left behind. Returns the address's size. */
unsigned control_address(pid_t hotlens_pid, struct sockaddr_un *address);
