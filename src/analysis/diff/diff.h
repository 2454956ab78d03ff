/* Compares two sets of runs. Each run is reduced to its figures as it is added, so that only one is in memory. */
#pragma once

#include "analysis/diff/interval.h"
#include "analysis/report.h"
#include "model/filter.h"

/* A limit on how much worse something may get. */
struct gate {
    char *name;   /* a function, zone, thread or event; NULL for the main totals */
    double limit; /* a fraction */
};

struct diff_options {
    const struct report_options *report; /* its `function` is the one to go down into */
    const struct sample_filter *filter;
    VEC(struct gate) gates;
    double tolerance; /* a measured change that is surely within it counts as none */
    double noise;     /* assumed between runs, where they are too few to tell */
    bool keeps_mangled_names;
    bool draws_paths; /* so --top, which is about rows, does not cut them */
};

#define DIFF_TOLERANCE 0.02
#define DIFF_NOISE 0.1
#define DIFF_PATHS_TABLE "path_changes"

bool diff_check_tables(char *const *tables, GError **error);
bool diff_needs_stacks(const struct diff_options *options);

struct comparison;

struct comparison *comparison_new(const struct diff_options *options); /* borrows them */
void comparison_free(struct comparison *comparison);                   /* accepts NULL */

typedef struct comparison run_comparison;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(run_comparison, comparison_free)

/* The run's locations must be named. The first `label` of a side stands for it in the report. */
void comparison_add(struct comparison *comparison, enum side side, struct run *run, const char *label);

/* Says that the runs of one number were made together. */
void comparison_pair_runs(struct comparison *comparison);

/* Says that there would be more runs if the time had allowed them. */
void comparison_note_spent_budget(struct comparison *comparison, uint64_t budget_ns);

struct diff_outcome {
    bool has_change; /* in a main total, or in a part that matters */
    bool is_clear;   /* more runs would add little */
    bool is_exact;   /* every figure was counted, and the same in each run of its side */
    bool crosses_gate;
    bool leaves_gate_open; /* an interval reaches beyond a limit */
};

/* Matches and judges the runs so far. Fails, saying why, if they cannot be compared or a name matches nothing. */
bool comparison_judge(struct comparison *comparison, struct diff_outcome *outcome, GError **error);

/* Of the last judgement. The comparison must outlive the document. */
struct document *comparison_document(struct comparison *comparison);
