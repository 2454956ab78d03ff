#include "formats/line_walk.h"

#include "base/file.h"
#include "base/text.h"
#include "formats/ftrace/text.h"

enum {
    STRETCH_BYTES = 4 << 20
};

void line_walk_peek(struct line_walk *walk, GBytes *bytes, size_t limit)
{
    text_lines_open(&walk->lines, bytes, limit);
    walk->text = (struct scan){walk->lines.next, walk->lines.end};
    walk->line_end = ftrace_text_line_end(walk->text);
    if (g_bytes_get_size(bytes) > limit) {
        const char *last = memrchr(walk->text.next, walk->line_end, scan_length(walk->text));
        walk->text.end = last ? last : walk->text.next;
    }
    walk->start = walk->given_back = walk->text.next;
    walk->next_pause = walk->text.end;
    walk->damaged_lines = 0;
}

void line_walk_open(struct line_walk *walk, const struct input *input, const struct read_options *options)
{
    line_walk_peek(walk, input->bytes, SIZE_MAX);
    walk->input = input;
    walk->options = options;
    walk->next_pause = walk->start;
}

void line_walk_close(struct line_walk *walk)
{
    text_lines_close(&walk->lines);
}

void line_walk_pause(struct line_walk *walk)
{
    const char *next = walk->text.next;
    if (walk->input->is_mapped && !walk->lines.converted)
        file_give_back_pages(walk->given_back, next);
    walk->given_back = next;
    walk->next_pause = next + MIN(STRETCH_BYTES, scan_length(walk->text));
    if (walk->options->progress)
        walk->options->progress((double)(next - walk->start) / (double)(walk->text.end - walk->start),
                                walk->options->context);
}

void line_walk_note_damage(struct line_walk *walk, const char *cause)
{
    if (walk->damaged_lines++)
        return;
    walk->first_damaged = walk->lines.number;
    walk->first_damage = cause;
}

void line_walk_add_caveat(const struct line_walk *walk, struct run *run)
{
    if (!walk->damaged_lines)
        return;
    g_autofree char *message =
        g_strdup_printf("%s: line %zu %s", walk->input->name, walk->first_damaged, walk->first_damage);
    g_autofree char *cause = g_strdup_printf("%s line%s left out", text_with_commas(walk->damaged_lines).text,
                                             walk->damaged_lines == 1 ? " was" : "s were");
    run_add_caveat(run, (struct caveat){CAVEAT_DAMAGED_FILE, message, cause, "write or copy the file again"});
}
