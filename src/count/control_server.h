/* The side of `hotlens control` that is in the running count. */
#pragma once

#include "count/process.h"

int control_listen(void); /* -1 if it cannot, which only costs the control */
void control_serve(struct count_session *session, int listener_fd);
