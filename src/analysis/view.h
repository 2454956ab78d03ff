/* What every table of a profile is made from: the call tree, weighed by one event. */
#pragma once

#include "analysis/report.h"
#include "model/arc_graph.h"
#include "model/call_tree.h"

/* A tree with costs, and its children linked from the costliest down. Nodes without samples are not linked. */
struct weighed_tree {
    const struct path_tree *tree;
    struct cost *self, *inclusive;
    uint32_t *first_child, *next_sibling; /* 0 for none */
};

void weighed_tree_init(struct weighed_tree *weighed, const struct path_tree *tree); /* then fill in `self` */
void weighed_tree_sum(struct weighed_tree *weighed);
void weighed_tree_clear(struct weighed_tree *weighed);

/* For each of `key_count` keys, the cost of the stacks that have it at least once: recursion is counted once.
 * `key_of_node` may give NO_ID. The caller frees the result. */
struct cost *weighed_tree_inclusive_by(const struct weighed_tree *weighed, const uint32_t *key_of_node,
                                       size_t key_count);

void weighed_tree_of_estimate(struct weighed_tree *weighed, const struct estimated_tree *estimate);

/* The paths from each function up through its callers. A node that costs less than `least` gets no children. */
void weighed_tree_invert(const struct weighed_tree *upright, uint64_t least, struct path_tree *tree,
                         struct weighed_tree *inverted);

/* The code that annotate is about: that of some functions, wherever they are inlined, or else that of one file. */
struct code_choice {
    bool *functions;
    size_t function_count;
    uint32_t file;
    bool *files; /* optional: several in its place, by string */
};

struct view {
    struct document *document;
    struct run *run;
    struct profile *profile;
    const struct report_options *options;
    struct named_stacks stacks;
    size_t top;              /* for the table being filled; 0 for no limit */
    const char *chosen_name; /* interned: the function whose callers and callees are shown */
    const char *chosen_word; /* if set, a part of its linkage name */
    bool has_choice;         /* then the tables of lines and instructions hold only that code */
    struct code_choice choice;
    GPtrArray *routines; /* optional and borrowed: those of the choice, so that each is decoded once */

    uint32_t event_id;
    const struct profile_event *event;
    struct weighed_tree calls; /* of exact counts, only one level deep */

    struct diagnosis *diagnosis;       /* of the counters */
    struct core_classes *core_classes; /* of the schedule */

    struct side_events *side; /* optional */
    bool is_side_event;
    struct arc_graph graph; /* weighed by the event, if that is exact */
    struct estimated_tree estimate;
    struct weighed_tree estimated_calls;
};

/* How many of a location's frames, from the innermost, are within the chosen code; 0 if it is not chosen. */
size_t view_chosen_frames(const struct view *view, const struct location *location);

static inline bool view_has_location(const struct view *view, uint32_t location)
{
    return !view->has_choice || view_chosen_frames(view, &view->profile->locations.items[location]);
}

/* The first event that has a fair part of the samples: a hybrid CPU's first may have next to none. */
uint32_t view_main_event(const struct view *view);

void view_select_event(struct view *view, uint32_t event);
void view_clear(struct view *view);

/* `calls`, or for exact counts an estimate from their arcs. */
const struct weighed_tree *view_call_tree(struct view *view);

#define EACH_COST_OF_EVENT(cost, view)      \
    VEC_EACH(cost, &(view)->profile->costs) \
        if ((cost)->event == (view)->event_id)

struct ranked {
    uint32_t id;
    struct cost self;
    struct cost inclusive;
};

typedef VEC(struct ranked) ranking;

/* The ids that have samples, costliest first and cut to the limits. `inclusive` may be NULL. */
ranking view_rank(const struct view *view, struct table *table, const struct cost *self, const struct cost *inclusive,
                  size_t count);

/* For a table that is filled once, in order: false, and the row is counted as left out, if it has enough. */
static inline bool view_has_room(const struct view *view, struct table *table)
{
    bool is_full = view->top && table_row_count(table) >= view->top;
    table->omitted_rows += is_full;
    return !is_full;
}

/* The advice for too few samples. SPE takes no frequency. */
static inline const char *view_more_samples_advice(const struct view *view)
{
    return view->run->memory.trace.has_trace ? "give the program more work, or shorten the period with -c"
                                             : "give the program more work, or sample faster with -F 10000";
}

/* Cells. */
struct value view_event(const struct view *view);
struct value view_cost(const struct view *view, struct cost cost);
struct value view_samples(const struct view *view, struct cost cost); /* null for exact counts */
struct value view_calls(const struct view *view, uint64_t calls);     /* null unless they were counted */
struct value view_share(const struct view *view, struct cost cost);
struct value view_time(const struct view *view, struct cost cost); /* null unless the event is a clock */
struct value view_function(const struct view *view, uint32_t function);
struct value view_module_of(const struct view *view, uint32_t function);

/* Without stacks, inclusive cost was not measured. */
static inline struct value view_if_stacks(const struct view *view, struct value value)
{
    return view->event->has_stacks ? value : NULL_VALUE;
}

/* A table and the function that adds one event's rows to it. */
struct table_kind {
    const char *id;
    const char *title;
    const struct column *columns;
    void (*fill)(struct view *view, struct table *table);
    bool (*applies)(const struct run *run); /* whether the files hold what it shows; NULL if that is any profile */
    bool needs_stacks;
    bool needs_samples;    /* exact counts cannot fill it */
    bool has_side_events;  /* see side_events.h */
    bool is_for_whole_run; /* filled once, not for each event */
};

// clang-format off
#define EVENT_COLUMN {"event", NULL, COLUMN_GROUP}
#define COST_COLUMNS {"self_share", "Self", COLUMN_BAR}, {"self", "Cost", COLUMN_PLAIN}, {"samples", "Samples", COLUMN_PLAIN}
// clang-format on
#define COST_CELLS(view, row) \
    view_share(view, (row)->self), view_cost(view, (row)->self), view_samples(view, (row)->self)
