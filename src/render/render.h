/* Prints a document. A renderer knows no analysis. */
#pragma once

#include "model/page.h"

#include <stdio.h>

struct text_style {
    size_t width;
    bool wraps; /* findings too are held to the width; off where a program may be reading them by line */
    bool has_colour;
};

/* From the terminal behind `out`, if there is one, and from COLUMNS and NO_COLOR. */
struct text_style text_style_for(FILE *out);

void render_text(const struct document *document, const struct text_style *style, FILE *out);
void render_markdown(const struct document *document, FILE *out);
void render_json(const struct document *document, FILE *out);
void render_csv(const struct document *document, FILE *out); /* tables only, with an empty line between them */

#define PAGE_GENERATOR "<meta name=\"generator\" content=\"hotlens " /* every page has it */

void render_html(const struct page *page, FILE *out);
void render_flame_svg(const struct document *drawings, const char *title, FILE *out); /* those of page_draw_flame() */

extern const char *const severity_names[];
