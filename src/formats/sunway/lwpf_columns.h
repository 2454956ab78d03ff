/* Works out which events the columns of an lwpf report hold. */
#pragma once

#include "formats/sunway/log.h"

/* Each sets the `event` of the reading's columns. */
void lwpf_name_columns(struct sunway_log *log, struct reading *reading, unsigned log_number); /* which counts from 0 */
void lwpf2_name_columns(struct reading *reading, const char *const *titles);
void lwpf3_name_columns(struct sunway_log *log, struct reading *reading, const char *const *titles);
