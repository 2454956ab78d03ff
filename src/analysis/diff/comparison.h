/* What the parts of diff share. Runs become entries, entries are matched into rows, and rows get verdicts. */
#pragma once

#include "analysis/diff/diff.h"
#include "analysis/view.h"
#include "base/text.h"

/* In the order of the report. */
enum subject {
    SUBJECT_TOTAL,
    SUBJECT_METRIC,
    SUBJECT_FUNCTION,
    SUBJECT_INCLUSIVE, /* a function with all that it calls */
    SUBJECT_ZONE,
    SUBJECT_THREAD,
    SUBJECT_GAUGE,
    SUBJECT_LINE,
    SUBJECT_INSTRUCTION,
    SUBJECT_COUNT
};

enum sense {
    MORE_IS_WORSE,
    MORE_IS_BETTER,
    MORE_IS_NEITHER,
};

enum steadiness {
    STEADY,     /* work done */
    REPEATABLE, /* the same, in a unit that does not depend on the machine's speed */
    ERRATIC,    /* it depends on what else the machine does */
    EXACT,
};

/* One thing that is measured of one kind of subject, such as the cycles of functions. */
struct measure {
    enum subject subject;
    const char *event;
    enum value_kind unit;
    enum sense sense;
    enum steadiness steadiness;
    double jitter; /* see struct evidence */
    bool is_level; /* a rate or size: it does not add up over frames, and where it is absent it is not 0 */
    bool is_main;  /* verdicts and gates are about these */
    bool is_of_profile;
};

/* A measure in one run. */
struct reading {
    bool is_there;
    double whole; /* what shares are of; 0 for none */
    double grain;
    double standard_error; /* of a total that is the mean of repeats */
};

/* The ids are in the comparison's names; for lines and instructions, `name` is an item of the side's code. */
struct entry {
    uint32_t measure, name, module;
    bool is_nameless; /* named after its address, which another build does not keep */
    double value;
    uint32_t host, file; /* of a function, plus one: the name of what it is inlined into, and its source's base name */
};

enum setting {
    SETTING_CPU,
    SETTING_ARCHITECTURE,
    SETTING_CPU_LEVEL,
    SETTING_CACHES,
    SETTING_CONTENTS,
    SETTING_EVENTS,
    SETTING_RATE,
    SETTING_SAMPLER,
    SETTING_KERNEL,
    SETTING_COUNT
};

struct figures {
    VEC(struct entry) entries;
    VEC(struct reading) readings;        /* by measure; the last ones may be missing */
    const char *settings[SETTING_COUNT]; /* interned; NULL if unknown */
    unsigned repeats;
    double frames;
    uint64_t watched_ns; /* how long whole CPUs were watched, unless that was for as long as a command ran */
    int exit_status;
    bool is_damaged; /* or unfinished */
};

/* A line or an instruction of the chosen function. */
struct code_item {
    const char *place; /* the file or routine */
    uint64_t position; /* the line or offset */
    const char *text, *source;
    uint32_t signature; /* of its code, without what changes when it moves; 0 if that is unknown */
    uint32_t family;    /* it may stand for another of the same */
    double cost;
};

struct code_list {
    VEC(struct code_item) items;
    struct id_map ids;
};

struct path_cost {
    double self[SIDE_COUNT]; /* summed over the runs */
    double per_frame[SIDE_COUNT];
    const char *module;
};

struct side_runs {
    VEC(struct figures) runs;
    const char *label, *command;
    uint32_t program; /* the name that its threads start with, which a renamed binary changes */
    struct code_list lines, instructions;
    struct id_map builds;    /* by module; the id of its build id's text */
    struct id_map described; /* the modules whose inlined functions are known */
};

enum change_verdict {
    CHANGE_WORSE,
    CHANGE_BETTER,
    CHANGE_SAME,
    CHANGE_UNCLEAR,
};

struct row {
    const struct measure *measure;
    const char *name, *module; /* a function's name is still mangled */
    const char *earlier_name;  /* of a line that moved */
    const char *file;          /* of a function that shares its name with another */
    size_t order;              /* of a line or instruction, in the listing */
    double *values;            /* for each run, those before first */
    bool is_present[SIDE_COUNT];

    struct estimate cost, share;
    bool has_share;
    bool is_shown;           /* the others are dropped before they are judged */
    const struct gate *gate; /* the strictest on it */
    bool is_likely_beyond_gate;
    enum change_verdict verdict;
};

struct comparison {
    const struct diff_options *options;
    struct string_pool names;
    struct id_map spellings; /* by a function's name, mangled or not: the first that was seen of that function */
    VEC(struct measure) measures;
    struct side_runs sides[SIDE_COUNT];
    uint64_t spent_budget_ns; /* 0 unless the runs ended because their time did */
    bool is_paired;
    struct document *notes; /* the findings about single files */

    struct path_tree paths; /* labelled with names */
    VEC(struct path_cost) path_costs;
    uint32_t path_measure;

    /* From the last judgement. */
    VEC(struct row) rows;
    VEC(double) values;
    bool is_per_frame;
};

#define TOTAL_NAME "total"

static inline size_t side_run_count(const struct comparison *comparison, enum side side)
{
    return comparison->sides[side].runs.count;
}

#define EACH_ENTRY(entry, comparison, side)             \
    VEC_EACH(figures_, &(comparison)->sides[side].runs) \
        VEC_EACH(entry, &figures_->entries)

static inline uint32_t row_measure_id(const struct comparison *comparison, const struct row *row)
{
    return (uint32_t)(row->measure - comparison->measures.items);
}

static inline struct reading figures_reading(const struct figures *figures, uint32_t measure)
{
    return measure < figures->readings.count ? figures->readings.items[measure] : (struct reading){0};
}

/* What a run's values of a measure are divided by. */
static inline double figures_divisor(const struct comparison *comparison, const struct figures *figures,
                                     const struct measure *measure)
{
    return comparison->is_per_frame && !measure->is_level ? figures->frames : 1;
}

/* Gathering, which adds to the figures of one run. */
struct gatherer {
    struct comparison *comparison;
    struct side_runs *side;
    struct figures *figures;
    struct view view;
    uint32_t *name_of_function; /* plus one; 0 until needed */
};

/* Finds or adds. NO_ID, which gather_value() ignores, if the run has it already. */
uint32_t gather_measure(struct gatherer *gatherer, struct measure measure, struct reading reading);
void gather_value(struct gatherer *gatherer, uint32_t measure, const char *name, double value);
void gather_total(struct gatherer *gatherer, struct measure measure, struct reading reading, double value);
uint32_t gather_function_name(struct gatherer *gatherer, uint32_t function);

bool gather_takes_event(const struct gatherer *gatherer, const struct profile_event *event);
void gather_profile(struct gatherer *gatherer);
void gather_code(struct gatherer *gatherer, struct measure measure, struct reading reading); /* of the view's event */
void gather_shape(struct gatherer *gatherer);                                                /* likewise */
void gather_counters(struct gatherer *gatherer);
void gather_timeline(struct gatherer *gatherer);

/* Fills in the rows, without verdicts. */
bool match_rows(struct comparison *comparison, GError **error);

/* Where the sides name their functions differently: gives the names that both can use. */
struct kinship {
    struct id_map namesakes;   /* by name and file, the static functions of one name that both sides tell apart */
    struct id_map short_names; /* by name, the same function as a tool that drops parameters spells it */
};

struct kinship kinship_of(struct comparison *comparison);
void kinship_clear(struct kinship *kinship);

/* As people read it. */
const char *row_name(struct comparison *comparison, const struct row *row);

static inline bool row_is_changed(const struct row *row)
{
    return row->verdict == CHANGE_WORSE || row->verdict == CHANGE_BETTER;
}

static inline bool row_is_main_total(const struct row *row)
{
    return row->measure->subject == SUBJECT_TOTAL && row->measure->is_main;
}

static inline bool measure_is_of_functions(const struct measure *measure)
{
    return measure->subject == SUBJECT_FUNCTION || measure->subject == SUBJECT_INCLUSIVE;
}

bool row_crosses_gate(const struct row *row);
bool row_may_cross_gate(const struct row *row);

/* A change of a row, relative to its cost before: "+10.2%". Infinite, and "new", if it had none. */
double row_relative(const struct row *row, double change);
struct short_text relative_text(double relative);

void add_changes_table(struct comparison *comparison, struct document *document); /* sorts the rows */
void add_paths_table(struct comparison *comparison, struct document *document);
void describe_comparison(struct comparison *comparison, struct document *document); /* facts, headlines, findings */
