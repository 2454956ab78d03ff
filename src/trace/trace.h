/* Runs a command, and collects the zones of all its processes into a file. */
#pragma once

#include "capture/record.h"
#include "formats/zones/writer.h"

/* Something in hotlens that adds to a trace. Each call is optional, and they never overlap. A source gives the writer
 * its own names and streams: zone_write_name() and zone_write_thread(), then events with times of its choosing. */
struct trace_source {
    /* The command's process exists, and has not yet exec'd. */
    bool (*start)(void *context, struct zone_writer *writer, pid_t pid, GError **error);
    /* On the collector's thread, as soon as the command starts and then every `poll_ns`, or about 5 ms if that is less.
     * Zones pile up while it runs, so it must not block. */
    void (*poll)(void *context, struct zone_writer *writer, uint64_t now_ns);
    uint64_t poll_ns;
    /* The command has ended. Not called if it never ran. */
    void (*finish)(void *context, struct zone_writer *writer);
    void (*free)(void *context); /* by trace_plan_clear() */
    void *context;
};

struct trace_plan {
    struct record_plan record; /* the output, the command and its duration; and how to sample */
    bool samples, schedules;   /* either makes the output a folder */
    uint64_t buffer_mb;        /* 0 for the default */
    uint64_t last_mb;          /* 0 to keep everything */
    GHashTable *mark_names;    /* by the ids of hl_mark(), or NULL */
    char **environment;        /* NAME=VALUE, for the command */
    char **preloads;           /* paths, put before those of LD_PRELOAD */
    VEC(struct trace_source) sources;
};

void trace_plan_clear(struct trace_plan *plan); /* all but `record` */

/* The path of one of hotlens's files for traced programs: beside the program in the build tree, and in hotlens/ of the
 * library folder once it is installed. */
char *trace_runtime_path(const char *name, GError **error);

/* `outcome->has_file` says whether there is something to report, which there may be after a failure. */
bool trace_run(const struct trace_plan *plan, struct record_outcome *outcome, GError **error);
