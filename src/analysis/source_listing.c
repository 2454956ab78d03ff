#include "analysis/source_listing.h"

#include "base/text.h"
#include "model/exact_counts.h"

enum {
    SHORT_SPAN = 40, /* lines that are shown without gaps */
    CONTEXT = 2,
};

static const double WARM_SHARE = 0.01;

/* The cost of a line's own code or, with a `callee`, of a function that is inlined or called there. */
struct entry {
    uint32_t file, line, callee;
    uint32_t costs; /* where each event's start */
    struct module *module;
    bool is_call;
    bool is_counted; /* a call that exact counts have, and not only samples */
    bool is_recursive;
    uint64_t calls;
};

struct lines {
    struct listing *listing;
    struct sources *sources;
    const struct call_sites *calls;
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

static struct entry *entry_at(struct lines *lines, struct id_map *ids, const struct frame *frame, uint32_t callee,
                              struct module *module)
{
    if (frame->file == NO_ID || !frame->line)
        return NULL;
    uint32_t id = id_map_intern(ids, id_pair(frame->file, frame->line), callee, lines->entries.count);
    if (id == lines->entries.count) {
        vec_push(&lines->entries,
                 (struct entry){frame->file, frame->line, callee, lines->costs.count, .module = module});
        vec_extend_to(&lines->costs, lines->costs.count + lines->listing->view->profile->events.count);
    }
    return &lines->entries.items[id];
}

static struct cost *costs_at(struct lines *lines, struct id_map *ids, const struct frame *frame, uint32_t callee,
                             struct module *module)
{
    const struct entry *entry = entry_at(lines, ids, frame, callee, module);
    return entry ? lines->costs.items + entry->costs : callee == NO_ID ? lines->unplaced : NULL;
}

static void gather_calls(struct lines *lines, struct id_map *ids)
{
    const struct view *view = lines->listing->view;
    const struct profile *profile = view->profile;
    for (size_t id = 0; view->event->is_exact && id < profile->arcs.list.count; id++) {
        const struct call_arc *arc = &profile->arcs.list.items[id];
        const struct location *site = &profile->locations.items[arc->site];
        struct entry *entry = view_chosen_frames(view, site)
                                  ? entry_at(lines, ids, location_frames(profile, site), arc->callee,
                                             profile_module(profile, site->module))
                                  : NULL;
        if (!entry)
            continue;
        struct cost *costs = lines->costs.items + entry->costs;
        if (!arc_graph_may_overlap(&view->graph, profile, id))
            arc_add_costs(profile, id, costs);
        entry->is_call = entry->is_counted = true;
        entry->calls += arc->calls;
        entry->is_recursive = arc_graph_hides_cost(&view->graph, &view->graph.edges.items[view->graph.edge_of_arc[id]],
                                                   costs[view->event_id].total);
    }
}

static int compare_entries(const void *left, const void *right, void *context)
{
    const struct lines *lines = context;
    const struct cost *costs = lines->costs.items + lines->listing->view->event_id;
    const struct entry *a = left;
    const struct entry *b = right;
    int order = COMPARE(id_pair(a->file, a->line), id_pair(b->file, b->line));
    order = order ? order : COMPARE(a->is_call, b->is_call);
    if (!order && a->is_call)
        order = COMPARE(costs[b->costs].total, costs[a->costs].total);
    return order ? order : COMPARE(a->callee + 1, b->callee + 1);
}

/* Exact counts put inlined lines straight into the function that holds them, under their own files. */
static uint32_t own_file_of(const struct view *view, const struct frame *frame, uint32_t event)
{
    const char *path = view->profile->functions.items[frame->function].file;
    return path && view->profile->events.items[event].is_exact ? string_pool_id(&view->profile->strings, path)
                                                               : frame->file;
}

/* Inlined calls are noted only in the function's own file: a library's inner layers would bury the rest. */
static void add_to_inlined(struct lines *lines, struct id_map *ids, const struct location *location, size_t innermost,
                           uint32_t event, struct cost cost)
{
    const struct view *view = lines->listing->view;
    const struct frame *frames = location_frames(view->profile, location);
    size_t end = view->choice.functions ? view_chosen_frames(view, location) : location->frame_count;
    for (size_t i = innermost + 1; i < end; i++) {
        struct cost *costs = frames[i].file == lines->own_file
                                 ? costs_at(lines, ids, &frames[i], frames[i - 1].function,
                                            profile_module(view->profile, location->module))
                                 : NULL;
        if (costs)
            cost_add(&costs[event], cost);
    }
}

/* In a file, a call from code that is inlined from elsewhere stands at the line that has brought that in. */
static void gather_sampled_calls(struct lines *lines, struct id_map *ids)
{
    const struct view *view = lines->listing->view;
    const struct profile *profile = view->profile;
    VEC_EACH(site, &lines->calls->list) {
        const struct location *location = &profile->locations.items[site->location];
        const struct frame *frames = location_frames(profile, location);
        size_t chosen = view_chosen_frames(view, location);
        size_t at = 0;
        while (!chosen && frames[at].file != view->choice.file)
            at++;
        if (lines->own_file == NO_ID)
            lines->own_file = frames[chosen - 1].file;
        struct entry *entry =
            entry_at(lines, ids, &frames[at], site->callee, profile_module(profile, location->module));
        if (entry)
            entry->is_call = true;
        costs_add(view, entry ? lines->costs.items + entry->costs : lines->unplaced, site->costs);
        for (uint32_t event = 0; event < profile->events.count; event++)
            add_to_inlined(lines, ids, location, at, event, site->costs[event]);
    }
}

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
            lines->own_file = own_file_of(view, &frames[chosen - 1], cost->event);
        if (chosen)
            cost_add(&costs_at(lines, &ids, frames, NO_ID, module)[cost->event], cost->cost);
        if (location->frame_count > 1)
            add_to_inlined(lines, &ids, location, 0, cost->event, cost->cost);
    }
    gather_sampled_calls(lines, &ids);
    gather_calls(lines, &ids);
    id_map_clear(&ids);
    if (lines->entries.count)
        qsort_r(lines->entries.items, lines->entries.count, sizeof *lines->entries.items, compare_entries, lines);
}

static bool is_warm(const struct lines *lines, const struct entry *entry)
{
    return lines->is_whole || listing_heat(lines->listing, lines->costs.items + entry->costs) >= WARM_SHARE;
}

static bool is_own_file(const struct lines *lines, uint32_t file)
{
    return file == lines->own_file || lines->listing->view->choice.files;
}

/* For each line up to `*last`, whether it is shown. */
static bool *choose_lines(const struct lines *lines, struct file_part part, const struct source_file *file,
                          uint32_t *last)
{
    uint32_t length = file ? (uint32_t)file->line_ends.count : 0;
    const struct view *view = lines->listing->view;
    bool is_own = is_own_file(lines, part.first->file);
    bool has_context = view->options->has_context;
    bool is_all = !view->choice.functions && !has_context;
    bool has_no_gaps = is_own && !has_context && (lines->is_whole || part.end[-1].line - part.first->line < SHORT_SPAN);
    uint32_t context = !is_own ? 0 : has_context ? (uint32_t)view->options->context : CONTEXT;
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

static void add_call(struct lines *lines, const struct entry *entry)
{
    struct view *view = lines->listing->view;
    struct value callee = view_function(view, entry->callee);
    struct value calls = view_calls(view, entry->calls);
    g_autofree char *name = text_shorten_name(callee.text, 60);
    const char *text = calls.kind == VALUE_NULL
                           ? document_text(view->document, "calls to %s", name)
                           : document_text(view->document, "%s %scall%s to %s", text_with_commas(entry->calls).text,
                                           entry->is_recursive ? "recursive " : "", entry->calls == 1 ? "" : "s", name);
    listing_add(lines->listing,
                &(struct listing_row){ROW_NOTE, entry->is_recursive ? NULL : lines->costs.items + entry->costs,
                                      .text = text, .callee = callee, .calls = calls});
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
    call_notes sampled = {0};
    for (entry += has_own; entry < end; entry++) {
        if (entry->is_counted)
            add_call(lines, entry);
        else if (entry->is_call)
            vec_push(&sampled, (struct call_note){entry->callee, lines->costs.items + entry->costs});
        if (entry->is_call || !is_warm(lines, entry))
            continue;
        g_autofree char *name = text_shorten_name(profile_function_name(view->profile, entry->callee), 80);
        listing_add(lines->listing, &(struct listing_row){ROW_NOTE, lines->costs.items + entry->costs,
                                                          .text = document_text(view->document, "inlined %s", name)});
    }
    if (sampled.count)
        listing_add_calls(lines->listing, &sampled, end[-1].module, 0, lines->is_whole);
    vec_clear(&sampled);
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
            else if (line > previous + 1 && file && is_own_file(lines, part.first->file))
                listing_add(lines->listing, &(struct listing_row){.kind = ROW_GAP});
            add_line(lines, entry, end, part.first->file, line, source_file_line(file, line));
            previous = line;
        } else if (entry < end && (entry->callee == NO_ID || entry->is_call)) {
            for (const struct entry *each = entry; each < end; each++)
                if (each->callee == NO_ID || each->is_call)
                    costs_add(view, hidden, lines->costs.items + each->costs);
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

void source_listing_fill(struct listing *listing, struct sources *sources, const struct call_sites *calls,
                         bool is_whole)
{
    const struct view *view = listing->view;
    g_autofree struct cost *unplaced = g_new0(struct cost, view->profile->events.count);
    g_autofree struct cost *hidden = g_new0(struct cost, view->profile->events.count);
    struct lines lines = {
        listing, sources, calls, is_whole || !view->choice.functions, view->choice.file, .unplaced = unplaced};
    gather(&lines);

    VEC(struct file_part) parts = {0};
    VEC_EACH(entry, &lines.entries) {
        if (!parts.count || entry[-1].file != entry->file)
            vec_push(&parts, (struct file_part){
                                 entry, .heat = entry->file == lines.own_file && !view->choice.files ? G_MAXFLOAT : 0});
        parts.items[parts.count - 1].end = entry + 1;
        if (!entry->is_counted)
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
