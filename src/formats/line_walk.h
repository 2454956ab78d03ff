/* The lines of a large text file, in place and without the blanks at their ends, with progress and in flat memory. */
#pragma once

#include "base/text_lines.h"
#include "formats/read.h"
#include "formats/scan.h"

struct line_walk {
    struct text_lines lines; /* its `number` is that of the line at hand */
    struct scan text;
    char line_end;
    const struct input *input;
    const struct read_options *options;
    const char *start, *given_back, *next_pause;
    uint64_t damaged_lines;
    size_t first_damaged;
    const char *first_damage;
};

/* For telling a file's format: only its first `limit` bytes, less a line that they cut. */
void line_walk_peek(struct line_walk *walk, GBytes *bytes, size_t limit);
void line_walk_open(struct line_walk *walk, const struct input *input, const struct read_options *options);
void line_walk_close(struct line_walk *walk);

typedef struct line_walk line_walk;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(line_walk, line_walk_close)

void line_walk_pause(struct line_walk *walk);

static inline bool line_walk_next(struct line_walk *walk, struct scan *line)
{
    if (G_UNLIKELY(walk->text.next > walk->next_pause))
        line_walk_pause(walk);
    if (!scan_line(&walk->text, walk->line_end, line))
        return false;
    while (line->end > line->next && (line->end[-1] == '\r' || is_blank(line->end[-1])))
        line->end--;
    walk->lines.number++;
    return true;
}

/* The line at hand is left out, because it "is no frame" or the like. One caveat tells of all such lines. */
void line_walk_note_damage(struct line_walk *walk, const char *cause);
void line_walk_add_caveat(const struct line_walk *walk, struct run *run);
