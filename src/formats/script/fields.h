/* Which fields of a sample are printed: perf script's -F. */
#pragma once

#include "model/profile.h"

enum script_field {
    FIELD_COMM = 1 << 0,
    FIELD_PID = 1 << 1,
    FIELD_TID = 1 << 2,
    FIELD_CPU = 1 << 3,
    FIELD_TIME = 1 << 4,
    FIELD_PERIOD = 1 << 5,
    FIELD_EVENT = 1 << 6,
    FIELD_TRACE = 1 << 7,
    FIELD_IP = 1 << 8,
    FIELD_SYM = 1 << 9,
    FIELD_SYMOFF = 1 << 10,
    FIELD_DSO = 1 << 11,
    FIELD_SRCLINE = 1 << 12,
    FIELD_DSOFF = 1 << 13,
    FIELD_ADDR = 1 << 14,
    FIELD_DATA_SRC = 1 << 15,
    FIELD_WEIGHT = 1 << 16,
    FIELD_INS_LAT = 1 << 17,
    FIELD_PHYS_ADDR = 1 << 18,
    FIELD_ACCESS = 1 << 19, /* not one of perf's: the whole decoded record of a memory sample */
    ACCESS_FIELDS = FIELD_ADDR | FIELD_DATA_SRC | FIELD_WEIGHT | FIELD_INS_LAT | FIELD_PHYS_ADDR | FIELD_ACCESS,
};

enum {
    FIELD_EVENT_TYPES = 7 /* the kernel's six, then all other PMUs */
};

/* What the user has changed, by type of event. Zeroed, it is perf's default. */
struct field_choice {
    unsigned added[FIELD_EVENT_TYPES], removed[FIELD_EVENT_TYPES];
};

/* "comm,pid,ip" for just those, or "+pid,-dso" to change the default; for one type of event after "hw:" or the like. */
bool field_choice_parse(struct field_choice *choice, const char *text, GError **error);

/* 0 if the event is not to be printed. */
unsigned field_choice_for(const struct field_choice *choice, const struct profile_event *event, bool shows_stack);
