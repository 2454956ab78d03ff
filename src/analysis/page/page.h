/* Gathers what the visual report draws beyond a report's own tables. */
#pragma once

#include "analysis/annotate.h"
#include "model/page.h"

/* Call it once the report is built. The run must outlive the page. */
void page_draw_run(struct page *page, struct run *run, const struct report_options *options,
                   const struct annotate_options *code);

/* Whether any listing of the page has text from a source file. */
bool page_has_source(const struct page *page);
bool page_has_code(const struct page *page); /* stacks, listings or source */

/* The tables `names`, `trees` and `nodes`, with the one tree of `event`. The caller frees the result. */
struct document *page_draw_flame(struct run *run, uint32_t event);
