/* Turns a run into the document of its report. */
#pragma once

#include "base/parse.h"
#include "disasm/disasm.h"
#include "model/document.h"
#include "model/run.h"

enum report_length {
    REPORT_FULL,   /* every row, for programs */
    REPORT_BRIEF,  /* for reading */
    REPORT_SCREEN, /* for reading at the end of a run */
};

enum graph_order {
    GRAPH_CALLERS_FIRST,
    GRAPH_CALLEES_FIRST,
    GRAPH_NONE,
};

/* Which neighbours the call graph of exact counts lists, if it is asked for. */
enum tree_sides {
    TREE_NONE,
    TREE_CALLER,
    TREE_CALLING,
    TREE_BOTH,
};

enum core_class {
    CORE_BIG,
    CORE_MIDDLE,
    CORE_LITTLE,
    CORE_CLASS_COUNT
};

struct event_key {
    char *name;
    double threshold; /* 0 for none */
};

struct report_options {
    enum graph_order graph; /* which tree a brief report shows */
    enum report_length length;
    enum assembly_syntax syntax;
    char **tables;          /* NULL for the usual ones; may hold "all" */
    const char *function;   /* whose callers and callees are wanted, or NULL */
    size_t top;             /* rows of a table for each event; 0 for the length's default */
    double least_share;     /* rows below it are left out */
    double sunway_clock_hz; /* 0 for the figure in data/sunway.txt, like the next */
    uint64_t gld_latency;
    bool wants_main_table; /* in place of `tables`, where the run is no profile */
    bool by_inclusive;
    bool hides_inclusive;
    bool shows_samples;
    bool is_about_memory; /* the usual tables are the memory ones */
    bool is_filtered;     /* the samples are only a part of what the command's totals cover */

    /* For counters. */
    const char *cpu_model; /* in place of the one that the files name */
    uint64_t slots;        /* a cycle, likewise; 0 if not given */
    char *thresholds;      /* the user's rows, or NULL */

    /* For schedules. */
    number_list cores[CORE_CLASS_COUNT]; /* all empty to detect them */
    uint64_t khz;                        /* the only frequency to list, or 0 */

    /* callgrind_annotate's. */
    char **shown_events;
    VEC(struct event_key) sort_events;
    bool has_threshold; /* rows end once they hold that share of the cost */
    double threshold;
    enum tree_sides tree;
    bool hides_shares;
    bool annotates_sources; /* of the functions within the threshold */
    bool has_context;       /* a file is cut down to so many lines around those that have a cost */
    uint64_t context;
    char **source_roots;
};

/* Fails with ERROR_USAGE if a table is unknown. */
bool report_check_tables(char *const *tables, GError **error);
bool report_check_ids(char *const *tables, const char *const *ids, GError **error);

bool report_asks_for_table(const struct report_options *options, const char *id); /* by its id, or as "all" */
bool report_wants_table(const struct report_options *options, const char *id);    /* one of the usual ones */

/* Whether a table is about instructions. */
bool report_needs_addresses(const struct report_options *options);

/* The run's locations must be named, and it must outlive the document. */
struct document *report_build(struct run *run, const struct report_options *options, GError **error);
