/* perf's event syntax, resolved for one machine:
 *
 *   cycles:u   r11   l1d_cache_refill   cpu/event=0x3c,umask=1,period=9973,name=mine/pp   uncore_imc/cas_count_read/
 *   sched:sched_switch   syscalls:sys_enter_read*   mem:0x1000/8:w   {cycles,instructions}:u
 *
 * One written event may become several: one for each instance of an uncore PMU, for each kind of core of a hybrid CPU,
 * or for each tracepoint that a pattern matches. A group is split by PMU likewise. */
#pragma once

#include "pmu/host.h"

struct event_spec {
    char *name; /* as perf would print it */
    struct perf_event_attr attr;
    const struct pmu *pmu;   /* the host's; NULL for software events, tracepoints and where there is none */
    const number_list *cpus; /* the only CPUs on which it opens, or NULL */
    uint32_t group;          /* 0 for none. A group's events are adjacent, and the first leads. */
    bool is_weak;            /* :W, so its group may be broken up if it does not fit */
    bool has_own_rate;       /* period= or freq= */
    bool is_tool;            /* duration_time, user_time or system_time, which hotlens measures itself */
    double scale;            /* a count in `unit`, from sysfs; else 1 and NULL */
    char *unit;
    char *absence, *cure; /* if set, the name is right but this machine lacks the event, and why */
};

typedef VEC(struct event_spec) event_list;

/* Appends the events of a comma-separated list. Each attr starts as `base`, which may be NULL. Fails with ERROR_USAGE,
 * and the nearest name for one that is misspelt. */
bool event_list_parse(struct pmu_host *host, const char *text, const struct perf_event_attr *base, event_list *events,
                      GError **error);
void event_list_clear(event_list *events);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(event_list, event_list_clear)

/* Splits at the commas that are outside slashes and braces. */
char **event_text_split(const char *text);

/* The parts of one event's name, for names in files as well. All but `name` may be NULL. */
struct event_parts {
    char *pmu;       /* or a tracepoint's system, or "mem" */
    char *name;      /* or what stood between the slashes */
    char *terms;     /* of cycles/period=9/, where the name comes first */
    char *modifiers; /* never NULL */
    bool is_tracepoint;
};

void event_parts_split(const char *text, struct event_parts *parts);
void event_parts_clear(struct event_parts *parts);

typedef struct event_parts event_parts;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(event_parts, event_parts_clear)

char *event_name_with_modifier(const char *name, const char *modifier); /* "cycles:u", "cpu/cycles/u" */
