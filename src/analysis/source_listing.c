#include "analysis/source_listing.h"

#include "base/text.h"

enum {
    SHORT_SPAN = 40, /* lines that are shown without gaps */
    CONTEXT = 2,
};

static const double WARM_SHARE = 0.01;

/* The cost of a line's own code or, with a `callee`, of a function that is inlined there. */
struct entry {
    uint32_t file, line, callee;
    uint32_t costs; /* where each event's start */
    struct module *module;
};

struct lines {
    struct listing *listing;
    struct sources *sources;
    bool is_whole;
    uint32_t own_file;
    VEC(struct entry) entries; /* by file and line, a line's own first */
    VEC(struct cost) costs;
    struct cost *unplaced; /* of code that has no line */
};

/* The entries of one file. */
struct file_part {
    const struct entry *first, *end;
    double heat;
};

static struct cost *costs_at(struct lines *lines, struct id_map *ids, const struct frame *frame, uint32_t callee,
                             struct module *module)
{
    if (frame->file == NO_ID || !frame->line)
        return callee == NO_ID ? lines->unplaced : NULL;
    uint32_t id = id_map_intern(ids, id_pair(frame->file, frame->line), callee, lines->entries.count);
    if (id == lines->entries.count) {
        vec_push(&lines->entries, (struct entry){frame->file, frame->line, callee, lines->costs.count, module});
        vec_extend_to(&lines->costs, lines->costs.count + lines->listing->view->profile->events.count);
    }
    return lines->costs.items + lines->entries.items[id].costs;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    int order = COMPARE(id_pair(a->file, a->line), id_pair(b->file, b->line));
    return order ? order : COMPARE(a->callee + 1, b->callee + 1);
}

/* Inlined calls are noted only in the function's own file: a library's inner layers would bury the rest. */
static void gather(struct lines *lines)
{
    const struct view *view = lines->listing->view;
    const struct profile *profile = view->profile;
    struct id_map ids = {0};
    VEC_EACH(cost, &profile->costs) {
        const struct location *location = stack_leaf(profile, cost->stack);
        const struct frame *frames = location_frames(profile, location);
        struct module *module = profile_module(profile, location->module);
        size_t chosen = view_chosen_frames(view, location);
        if (chosen && lines->own_file == NO_ID)
            lines->own_file = frames[chosen - 1].file;
        if (chosen)
            cost_add(&costs_at(lines, &ids, frames, NO_ID, module)[cost->event], cost->cost);
        for (size_t i = 1; i < (view->choice.functions ? chosen : location->frame_count); i++) {
            struct cost *costs = frames[i].file == lines->own_file
                                     ? costs_at(lines, &ids, &frames[i], frames[i - 1].function, module)
                                     : NULL;
            if (costs)
                cost_add(&costs[cost->event], cost->cost);
        }
    }
    id_map_clear(&ids);
    vec_sort(&lines->entries, compare_entries);
}

static bool is_warm(const struct lines *lines, const struct entry *entry)
{
    return lines->is_whole || listing_heat(lines->listing, lines->costs.items + entry->costs) >= WARM_SHARE;
}

/* For each line up to `*last`, whether it is shown. */
static bool *choose_lines(const struct lines *lines, struct file_part part, const struct source_file *file,
                          uint32_t *last)
{
    uint32_t length = file ? file->lines->len : 0;
    bool is_own = part.first->file == lines->own_file;
    bool is_all = !lines->listing->view->choice.functions;
    bool has_no_gaps = is_own && (lines->is_whole || part.end[-1].line - part.first->line < SHORT_SPAN);
    uint32_t context = is_own ? CONTEXT : 0;
    bool *is_shown = g_new0(bool, (size_t)length + 1);
    for (uint32_t line = 1; line <= length; line++)
        is_shown[line] = is_all || (has_no_gaps && line + context >= part.first->line && line <= part.end[-1].line + 1);
    for (const struct entry *entry = part.first; entry < part.end; entry++) {
        uint32_t line = entry->line > context ? entry->line - context : 1;
        for (; line <= length && line <= entry->line + context && is_warm(lines, entry); line++)
            is_shown[line] = true;
    }
    *last = length;
    return is_shown;
}

static void add_line(struct lines *lines, const struct entry *entry, const struct entry *end, uint32_t file,
                     uint32_t line, const char *text)
{
    struct view *view = lines->listing->view;
    bool has_own = entry < end && entry->callee == NO_ID;
    listing_add(lines->listing, &(struct listing_row){ROW_SOURCE, has_own ? lines->costs.items + entry->costs : NULL,
                                                      .label = INTEGER_VALUE(line),
                                                      .text = text ? document_text(view->document, "%s", text) : NULL,
                                                      .place = &(struct listing_place){.file = file, .line = line}});
    for (entry += has_own; entry < end; entry++) {
        if (!is_warm(lines, entry))
            continue;
        g_autofree char *name = text_shorten_name(profile_function_name(view->profile, entry->callee), 80);
        listing_add(lines->listing, &(struct listing_row){ROW_NOTE, lines->costs.items + entry->costs,
                                                          .text = document_text(view->document, "inlined %s", name)});
    }
}

/* What is left out goes to `hidden`. */
static void add_file(struct lines *lines, struct file_part part, struct cost *hidden, size_t *hidden_count)
{
    struct view *view = lines->listing->view;
    const char *path = string_pool_text(&view->profile->strings, part.first->file);
    const struct source_file *file = sources_file(lines->sources, part.first->file, part.first->module);
    uint32_t length;
    g_autofree bool *is_shown = choose_lines(lines, part, file, &length);
    const struct entry *entry = part.first;
    for (uint32_t line = 1, previous = 0; line <= length || entry < part.end; line++) {
        line = line > length ? entry->line : line; /* of a file that is missing or too short */
        const struct entry *end = entry;
        bool has_warm = false;
        for (; end < part.end && end->line == line; end++)
            has_warm |= is_warm(lines, end);
        if (has_warm || (line <= length && is_shown[line])) {
            if (!previous)
                listing_add(lines->listing, &(struct listing_row){ROW_HEADING, .text = path});
            else if (line > previous + 1 && file && part.first->file == lines->own_file)
                listing_add(lines->listing, &(struct listing_row){.kind = ROW_GAP});
            add_line(lines, entry, end, part.first->file, line, source_file_line(file, line));
            previous = line;
        } else if (entry < end && entry->callee == NO_ID) {
            costs_add(view, hidden, lines->costs.items + entry->costs);
            ++*hidden_count;
        }
        entry = end;
    }
    if (!file && part.first->file == lines->own_file)
        document_add_finding(view->document, "source_missing", SEVERITY_INFO,
                             document_text(view->document, "%s is not here, so its lines have no text", path), NULL,
                             "say where it is with --source-root DIR or --source-map FROM=TO");
}

static int compare_parts(const void *left, const void *right)
{
    return COMPARE(((const struct file_part *)right)->heat, ((const struct file_part *)left)->heat);
}

void source_listing_fill(struct listing *listing, struct sources *sources, bool is_whole)
{
    const struct view *view = listing->view;
    g_autofree struct cost *unplaced = g_new0(struct cost, view->profile->events.count);
    g_autofree struct cost *hidden = g_new0(struct cost, view->profile->events.count);
    struct lines lines = {listing, sources, is_whole || !view->choice.functions, view->choice.file,
                          .unplaced = unplaced};
    gather(&lines);

    VEC(struct file_part) parts = {0};
    VEC_EACH(entry, &lines.entries) {
        if (!parts.count || entry[-1].file != entry->file)
            vec_push(&parts, (struct file_part){entry, .heat = entry->file == lines.own_file ? G_MAXFLOAT : 0});
        parts.items[parts.count - 1].end = entry + 1;
        parts.items[parts.count - 1].heat += listing_heat(listing, lines.costs.items + entry->costs);
    }
    vec_sort(&parts, compare_parts);
    size_t hidden_count = 0;
    VEC_EACH(part, &parts)
        add_file(&lines, *part, hidden, &hidden_count);
    listing_add_gap(listing, &hidden_count, "other line", hidden, 0);
    if (parts.count && listing_heat(listing, unplaced) > 0)
        listing_add(listing, &(struct listing_row){ROW_GAP, unplaced, .text = "code that has no line"});
    vec_clear(&parts);
    vec_clear(&lines.entries);
    vec_clear(&lines.costs);
}
