/* Parses the tables of lwpf, lwpf2 and lwpf3. */
#pragma once

#include "formats/sunway/log.h"

#define LWPF_MARK "counter staticists for " /* so it is spelt */
#define LWPF2_MARK "LWPF kernel "           /* lwpf3's too */

/* A zeroed one is ready. */
struct lwpf_parser {
    GHashTable *tables; /* by what a job launcher puts before each line of a rank */
    struct lwpf_table *latest;
    GHashTable *unnamed_units; /* in the first lwpf's tables */
    unsigned log_number;       /* among the logs that have such tables */
};

/* lwpf3 prints T, P and E as a G of another colour. Gives the suffix to use for a G after this colour's number. */
char lwpf_suffix_of_colour(unsigned colour);

void lwpf_parser_take(struct lwpf_parser *parser, struct sunway_log *log, char *line);
void lwpf_parser_finish(struct lwpf_parser *parser, struct sunway_log *log);
