/* Command-line options. One table drives both parsing and --help. This is getopt_long and not GOption, because perf's
 * users write -F99. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdio.h>

/* Stores `text`, which is NULL for a flag, in the option's field. */
typedef bool option_taker(void *field, const char *text, GError **error);

struct option_spec {
    const char *name; /* NULL if it has only a letter */
    char letter;
    const char *value;          /* what --help calls its value: NULL for a flag, in brackets if it may be left out */
    option_taker *take;         /* NULL stores the value's position among the choices, in an enum */
    size_t offset;              /* of its field in the group's settings */
    const char *help;           /* NULL hides it: it is one of perf's spellings of another */
    const char *const *choices; /* the words that completion offers, then NULL; NULL if the value is free */
};

/* In --help, the title of the options that follow, in this table and the next ones. */
#define OPTION_HEADING(title)                 \
    {                                         \
        .take = take_nothing, .help = (title) \
    }

struct option_group {
    const struct option_spec *specs; /* ends with an empty entry */
    void *settings;
};

struct usage {
    const char *synopsis;
    const char *description;
    bool takes_command; /* so the options end at the first word that is not one */
};

/* `groups` ends with an empty entry. Returns the words that are not options, or NULL: with an ERROR_USAGE, or without
 * an error if --help was printed. */
char **options_parse(const struct usage *usage, const struct option_group *groups, int argc, char **argv,
                     GError **error);

/* So that an option of the command's peer is answered with what to use. */
void options_name_command(const char *name);

option_taker take_flag, take_nothing, take_text, take_count, take_duration, take_cpus;
option_taker take_milliseconds; /* as in perf, a bare number is milliseconds */
option_taker take_delay;        /* likewise, but it may be 0 */
option_taker take_yes_no;       /* into a bool */
option_taker take_buffer_size;  /* bytes; K, M and G are powers of 1024 */
option_taker take_words;        /* comma-separated, appended to a GStrv */
option_taker take_events;       /* likewise, but not at the commas inside an event or a group */
option_taker take_numbers;      /* comma-separated, appended to a number_list */
option_taker take_whole_word;   /* appended to a GStrv, commas and all, as a C++ name needs */

extern const char *const no_or_yes[];

/* "2" or "2%", as a fraction that is not negative. */
bool parse_percentage(const char *text, double *fraction);

/* Sets `*choice` to the position of `text` in `names`, which ends with NULL. */
bool parse_choice(const char *text, const char *const *names, unsigned *choice, GError **error);

void append_word(char ***words, const char *word);
