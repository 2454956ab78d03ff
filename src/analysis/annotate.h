/* Turns a run into the annotation of one function or source file. */
#pragma once

#include "analysis/view.h"
#include "symbols/source_file.h"

struct annotate_options {
    const char *subject; /* a function or a source file; NULL for the hottest function */
    struct source_search search;
    bool is_whole; /* a long function is not cut down to its hot parts */
    bool hides_source;
};

/* Fails with ERROR_USAGE if a table is unknown. */
bool annotate_check_tables(char *const *tables, GError **error);

bool annotate_has_listings(const struct report_options *report);

/* For report --auto: adds the source files of the functions within the threshold, as far as they are found. */
void annotate_hot_files(struct view *view);

/* The run's locations must be named, and it must outlive the document. */
struct document *annotate_build(struct run *run, const struct report_options *report,
                                const struct annotate_options *options, GError **error);

/* For annotating many: `view` has brief options, its side events and its selected event. The calls of samples
 * are left out. NULL if the function has no cost of its own. */
struct document *annotate_function(const struct view *view, uint32_t function, const struct annotate_options *options);
