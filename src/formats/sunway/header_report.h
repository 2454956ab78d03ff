/* Parses what hl_sw_report() of hotlens_sunway.h prints. */
#pragma once

#include "formats/sunway/log.h"

#define HEADER_REPORT_MARK "hotlens_sunway "

/* A zeroed one is ready. */
struct header_parser {
    GHashTable *unfinished; /* readings, by rank, selectors and region */
};

bool header_parser_take(struct header_parser *parser, struct sunway_log *log, char *line); /* whether it was its own */
void header_parser_finish(struct header_parser *parser, struct sunway_log *log);
