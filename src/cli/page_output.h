/* Where a report goes, and what --format html adds to it. */
#pragma once

#include "cli/presentation.h"
#include "model/page.h"

#define DEFAULT_PAGE "hotlens.html"

extern const struct option_spec page_options[];   /* for a struct presentation */
extern const struct option_spec source_options[]; /* for a struct annotate_options */
option_taker take_source_root;

/* Call it before anything is read into the run: the page draws more than reports keep. */
void page_prepare_run(const struct presentation *presentation, struct run *run);

/* Writes to `path` or, if that is NULL, to `stream`; but to DEFAULT_PAGE if the stream is a terminal or the page is to
 * be opened. */
bool page_deliver(const struct page *page, const struct presentation *presentation, const char *path, FILE *stream,
                  GError **error);

/* A document in any format. With a `run`, its page has that run's drawings. */
bool report_deliver(const struct document *document, struct run *run, const struct presentation *presentation,
                    const char *path, FILE *stream, GError **error);
