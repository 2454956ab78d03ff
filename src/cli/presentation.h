/* What the commands that print a document share: its format and the choice of tables. */
#pragma once

#include "analysis/annotate.h"
#include "cli/options.h"

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_MARKDOWN,
    FORMAT_HTML,
};

/* Those that people read get the brief tables. */
static inline bool format_is_brief(enum format format)
{
    return format == FORMAT_TEXT || format == FORMAT_MARKDOWN;
}

struct presentation {
    enum format format;
    struct report_options report;
    struct annotate_options code; /* for listings of source and instructions */
    bool opens_page;
};

extern const struct option_spec format_options[];    /* for an enum format */
extern const struct option_spec table_options[];     /* for a struct report_options */
extern const struct option_spec row_options[];       /* those of them that need no stacks */
extern const struct option_spec diagnosis_options[]; /* likewise, for counters */
extern const struct option_spec schedule_options[];  /* likewise, for schedules */
extern const struct option_spec graph_options[]; /* likewise; apart, because -g means something else when recording */

extern const struct option_spec exact_options[]; /* likewise: those of callgrind_annotate */

extern const struct option_spec exact_listing_options[]; /* those of them that annotate takes too */

void presentation_clear(struct presentation *presentation);

typedef struct presentation presentation_settings;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(presentation_settings, presentation_clear)

/* Checks the choice of tables, and settles the defaults that depend on the format. */
bool presentation_settle(struct presentation *presentation, enum report_length text_length, GError **error);

/* In any format but HTML, for which there is report_deliver(). */
void present(const struct document *document, enum format format, FILE *out);
