/* What the parts of the Callgrind reader share. */
#pragma once

#include "formats/callgrind/reader.h"
#include "model/exact_counts.h"

enum {
    MAX_EVENTS = 256,
    MAX_POSITIONS = 3,
    ABSENT_POSITION = MAX_POSITIONS, /* a slot that stays 0 */
};

/* The rest of a line. The byte at `end` can be read, and is neither a blank nor a digit. */
struct line {
    const char *next, *end;
};

enum producer {
    PRODUCER_CACHEGRIND, /* also a file that says nothing of itself but its command */
    PRODUCER_CALLGRIND,
    PRODUCER_HOTLENS,
    PRODUCER_OTHER,
};

/* An event that is a weighted sum of the recorded ones. */
struct derived_event {
    uint32_t event;
    uint64_t factors[MAX_EVENTS];
};

/* The header of a part. What it does not say stays as in the part before. */
struct part {
    char *command;
    pid_t pid, tid;
    char **event_names;
    GPtrArray *formulas; /* the values of "event:" lines */
    size_t position_count, address_position, line_position;

    bool is_open; /* the fields below are set */
    size_t event_count;
    uint32_t events[MAX_EVENTS]; /* NO_ID where filtered out */
    VEC(struct derived_event) derived;
    uint32_t thread; /* NO_ID if filtered out */
    bool has_calls;
    uint64_t sums[MAX_EVENTS];
    uint64_t promised; /* by "summary:", of the first event */
};

enum name_kind {
    NAME_OBJECT,
    NAME_FILE,
    NAME_FUNCTION,
    NAME_KIND_COUNT
};

struct name {
    uint32_t id;    /* a module for an object, else a string; NO_ID for an unknown file */
    bool is_nested; /* a function that was running already */
    bool is_defined;
};

struct callgrind_reader {
    struct run *run;
    struct profile *profile;
    const struct input *input;
    const struct read_options *options;
    struct module_set *modules;
    enum producer producer;
    char *creator;
    struct part part;
    bool has_uncounted_calls;
    bool has_events;
    bool awaits_totals;

    VEC(struct name) names[NAME_KIND_COUNT]; /* by number, below the next */
    size_t dense_numbers;
    VEC(struct name) sparse_names;
    struct id_map sparse_ids; /* by number and kind */
    GString *scratch;

    size_t line_number;
    size_t damaged_lines;
    char *first_damage;
};

static inline bool line_is_blank_at(const char *next)
{
    return *next == ' ' || *next == '\t';
}

static inline void line_skip_blanks(struct line *line)
{
    while (line_is_blank_at(line->next))
        line->next++;
}

bool line_take_long_number(struct line *line, uint64_t *number);

/* Decimal or hexadecimal. */
static inline bool line_take_number(struct line *line, uint64_t *number)
{
    enum {
        SAFE_DIGITS = 19
    };
    const char *next = line->next;
    uint64_t value = 0;
    for (unsigned digit; (digit = (unsigned)*next - '0') < 10; next++)
        value = value * 10 + digit;
    if (G_UNLIKELY((size_t)(next - line->next) - 1 >= SAFE_DIGITS || *next == 'x'))
        return line_take_long_number(line, number);
    line->next = next;
    *number = value;
    return true;
}

/* Notes what is wrong with the current line. Returns false. */
bool reader_note_damage(struct callgrind_reader *reader, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The name of "fn=" and its kin, which may define or use a number. An undefined one is noted, and is unknown. */
struct name reader_take_name(struct callgrind_reader *reader, enum name_kind kind, struct line line);
struct name reader_unknown_name(struct callgrind_reader *reader, enum name_kind kind);

/* A line of the form "key: value", or a comment. It fails only for a file that cannot be read at all. */
bool reader_take_header(struct callgrind_reader *reader, struct line line, GError **error);

/* Settles the header, for the cost lines that follow. */
void reader_open_part(struct callgrind_reader *reader);
void reader_close_part(struct callgrind_reader *reader);
