/* What the parts of the text renderer share. */
#pragma once

#include "render/render.h"

#define BOLD "1"
#define FAINT "2"
#define RED "31"
#define YELLOW "33"
#define CYAN "36"

#define INLINED_MARK " (inlined)"

/* `text` is printable already. `colour` may be NULL. */
void put_styled(const struct text_style *style, const char *colour, const char *text, FILE *out);

/* Ends the line. The cursor is at column `indent`, and so is the start of each further line. */
void put_paragraph(const struct text_style *style, size_t indent, const char *text, FILE *out);

extern const char *const severity_labels[];
char *finding_text(const struct finding *finding); /* all its parts as one paragraph */

static inline const char *share_colour(double share)
{
    return share >= 0.25 ? RED : share >= 0.05 ? YELLOW : CYAN;
}

void render_text_listing(const struct table *table, const struct text_style *style, FILE *out);
void render_text_table(const struct table *table, const struct text_style *style, FILE *out);
