/* What the parts of the investigation share: a view of each pass, and the leads that they find. */
#pragma once

#include "analysis/mix.h"
#include "analysis/summary.h"
#include "model/investigation.h"

/* A line of source, with text that lasts as long as the run that it is from. */
struct place {
    const char *function;
    const char *file; /* NULL without debugging information */
    uint32_t line;
};

struct lead {
    const char *id;
    const char *message, *evidence, *advice;
    struct place place;
    double gain;    /* the most that a fix could save, as a share of the time that threads ran or were held up */
    bool is_remark; /* it is no fault, or may well have no cure */
    bool is_simulated;
};

/* The instructions of a loop without those of its inner loops, or those of a function that are in no loop. */
struct stretch {
    struct region region;
    struct cost cost;
};

struct inquiry {
    struct document *document;
    struct investigation *investigation;
    struct view *first;
    struct view *passes[PASS_COUNT]; /* NULL for those that have no run */
    struct command_times times;      /* of the first run */
    GPtrArray *routines;
    VEC(struct stretch) stretches; /* the hot ones of the program's own code */
    double cpu_part;               /* of the time that gains are shares of; the rest is waiting */
    VEC(struct lead) leads;
    bool waits_in_spin_lock;   /* the C library's */
    bool has_unsimulated_code; /* hot, and yet it did not run in the simulated pass */
};

/* The texts of leads go into `document`. */
void inquiry_open(struct inquiry *inquiry, struct run *run, const struct report_options *options,
                  struct document *document);
void inquiry_close(struct inquiry *inquiry);

double inquiry_count(const struct run *run, const char *event); /* of the command, in any mode; 0 if not counted */

/* The part of a run's CPU time that a cost of its first event stands for. */
double cpu_share_of(const struct view *view, uint64_t total);

struct place place_of(struct profile *profile, const struct frame *frame);
const char *inquiry_short_name(const struct inquiry *inquiry, const char *function);

static inline bool stretch_has(const struct stretch *stretch, uint32_t instruction)
{
    return routine_innermost_loop(stretch->region.routine, instruction) == stretch->region.head;
}

#define EACH_INSTRUCTION_OF(i, stretch)                                              \
    for (uint32_t i = (stretch)->region.first; (i) <= (stretch)->region.last; (i)++) \
        if (stretch_has(stretch, i))

/* Time in locks, waits, faults, the allocator and system calls. It sets `cpu_part`, so it goes first. */
void call_leads_find(struct inquiry *inquiry);
double lock_share_of(const struct inquiry *inquiry); /* of the first run's CPU time */

/* Cache misses, mispredictions, scalar loops and spinning, in the hot stretches. */
void loop_leads_find(struct inquiry *inquiry);
