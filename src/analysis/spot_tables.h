/* The hottest pages, and the cache lines that threads share. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind memory_pages_table, memory_sharing_table;

enum sharing_kind {
    SHARING_NONE,
    SHARING_READ_ONLY,
    SHARING_UNCLEAR, /* it is written and passed around, but too few samples show by whom */
    SHARING_TRUE,    /* threads use the same bytes */
    SHARING_FALSE,   /* each has its own */
};

enum sharing_kind sharing_of(const struct hot_spot *line);

/* These last as long as the document. */
const char *line_contents(struct view *view, const struct hot_spot *line);
const char *line_offsets(struct view *view, const struct hot_spot *line); /* "0,8,16"; NULL unless it is shared */
