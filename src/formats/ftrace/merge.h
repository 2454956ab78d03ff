/* Delivers the events of several ordered streams by time. A zeroed merge is empty.
 * A reader with many short streams sorts them by their starts and opens each when the merge gets there, so that memory
 * follows the number that overlap. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

/* The first member of a reader's own struct. */
struct event_stream {
    uint64_t time_ns; /* of its next event */
    uint64_t rank;    /* of two events at one time, the lower goes first */
    /* Delivers that event and finds the next. After the last, it frees what it must and returns false. */
    bool (*advance)(struct event_stream *stream);
};

struct merge_entry {
    uint64_t time_ns;
    struct event_stream *stream;
};

struct merge {
    VEC(struct merge_entry) heap;
};

void merge_add(struct merge *merge, struct event_stream *stream); /* which has a next event */
void merge_deliver_before(struct merge *merge, uint64_t time_ns);
void merge_finish(struct merge *merge); /* delivers the rest */
