#include "analysis/code_listing.h"

#include "analysis/mix.h"
#include "base/text.h"

#include <inttypes.h>

enum {
    SHORT_ROUTINE = 48, /* instructions that are shown without gaps, like the next */
    SHORT_LOOP = 96,
    USUAL_SPOTS = 16,
    CONTEXT_BEFORE = 3, /* more than after, because of skid */
    CONTEXT_AFTER = 1,
    LEAST_GAP = 3,
    DEEPEST_MARKED = 4,
};

static const double HOT_LOOP_SHARE = 0.05;
static const double WARM_SHARE = 0.005;

struct hot_loop {
    struct region region;
    struct cost *costs;
};

struct placed_call {
    uint64_t offset;      /* from the routine's start */
    uint32_t instruction; /* NO_ID if there is none */
    const struct call_site *site;
};

struct page {
    struct listing *listing;
    struct sources *sources;
    const struct routine *routine;
    VEC(struct hot_loop) loops;    /* outer ones first */
    VEC(struct placed_call) calls; /* by offset */
    size_t told_calls;
    struct cost *costs; /* for each instruction, each event's, with its calls */
    bool is_whole;
    bool *is_shown;
    struct frame told_source;
};

static const struct location *location_at(const struct view *view, const struct routine *routine, uint32_t instruction)
{
    return &view->profile->locations.items[routine->locations[instruction]];
}

static struct cost *costs_with_calls(const struct page *page, uint32_t instruction)
{
    return page->costs + (size_t)instruction * page->listing->view->profile->events.count;
}

static int compare_calls(const void *left, const void *right)
{
    const struct placed_call *a = left;
    const struct placed_call *b = right;
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->site, b->site);
}

static void place_calls(struct page *page, const struct call_sites *calls)
{
    const struct view *view = page->listing->view;
    const struct routine *routine = page->routine;
    VEC_EACH(site, &calls->list) {
        if (!routine_holds_location(view, routine, site->location) || !view_has_location(view, site->location))
            continue;
        const struct location *location = &view->profile->locations.items[site->location];
        uint64_t offset = location->address - (routine->is_given ? routine->start : location->function_start);
        uint32_t index = page->costs ? instruction_index_at(routine->instructions.items, routine->instructions.count,
                                                            routine->code.address + offset)
                                     : NO_ID;
        vec_push(&page->calls, (struct placed_call){offset, index, site});
        if (index != NO_ID)
            costs_add(view, costs_with_calls(page, index), site->costs);
    }
    vec_sort(&page->calls, compare_calls);
}

/* Passes the calls up to the offset `last`, and adds those from `first` on. */
static void add_calls(struct page *page, uint64_t first, uint64_t last, uint32_t loop_depth)
{
    call_notes notes = {0};
    for (; page->told_calls < page->calls.count && page->calls.items[page->told_calls].offset <= last;
         page->told_calls++) {
        const struct placed_call *call = &page->calls.items[page->told_calls];
        if (call->offset >= first)
            vec_push(&notes, (struct call_note){call->site->callee, call->site->costs});
    }
    if (notes.count)
        listing_add_calls(page->listing, &notes, page->routine->module, loop_depth, page->is_whole);
    vec_clear(&notes);
}

/* An interpreter's dispatch is many large loops, each nearly all of the one around it. */
static bool repeats_outer_loop(const struct page *page, const struct region *region)
{
    VEC_EACH(outer, &page->loops)
        if (region->instructions > SHORT_LOOP && region->has_inner_loop && region_has(&outer->region, region->head) &&
            region->instructions * 10 > outer->region.instructions * 9)
            return true;
    return false;
}

static void find_hot_loops(struct page *page)
{
    const struct view *view = page->listing->view;
    region_list regions = regions_of(view, page->routine);
    VEC_EACH(region, &regions) {
        if (region->head == NO_ID || (region->depth >= DEEPEST_MARKED && region->has_inner_loop) ||
            repeats_outer_loop(page, region))
            continue;
        struct cost *costs = g_new0(struct cost, view->profile->events.count);
        VEC_EACH(hit, &page->routine->hits)
            if (hit->instruction >= region->first && hit->instruction <= region->last &&
                region_has(region, hit->instruction))
                cost_add(&costs[hit->event], hit->cost);
        VEC_EACH(call, &page->calls)
            if (call->instruction >= region->first && call->instruction <= region->last &&
                region_has(region, call->instruction))
                costs_add(view, costs, call->site->costs);
        if (listing_heat(page->listing, costs) >= HOT_LOOP_SHARE)
            vec_push(&page->loops, (struct hot_loop){*region, costs});
        else
            g_free(costs);
    }
    vec_clear(&regions);
}

struct spot {
    uint32_t instruction;
    double heat;
};

static int compare_spots(const void *left, const void *right)
{
    const struct spot *a = left;
    const struct spot *b = right;
    return a->heat != b->heat ? COMPARE(b->heat, a->heat) : COMPARE(a->instruction, b->instruction);
}

static void show_hot_spots(struct page *page)
{
    const struct view *view = page->listing->view;
    uint32_t count = (uint32_t)page->routine->instructions.count;
    VEC(struct spot) spots = {0};
    for (uint32_t i = 0; i < count; i++) {
        double heat = listing_heat(page->listing, costs_with_calls(page, i));
        if (heat > 0 && heat >= view->options->least_share)
            vec_push(&spots, (struct spot){i, heat});
    }
    vec_sort(&spots, compare_spots);
    for (size_t rank = 0; rank < MIN(spots.count, view->options->top ? view->options->top : USUAL_SPOTS); rank++) {
        uint32_t spot = spots.items[rank].instruction;
        if (rank && !view->options->top && spots.items[rank].heat < WARM_SHARE)
            break;
        for (uint32_t i = spot - MIN(spot, CONTEXT_BEFORE); i < MIN(spot + CONTEXT_AFTER + 1, count); i++)
            page->is_shown[i] = true;
    }
    vec_clear(&spots);
}

static void choose_instructions(struct page *page)
{
    const struct view *view = page->listing->view;
    const struct routine *routine = page->routine;
    uint32_t count = (uint32_t)routine->instructions.count;
    uint32_t chosen = 0;
    for (uint32_t i = 0; i < count; i++)
        chosen += page->is_shown[i] = view_chosen_frames(view, location_at(view, routine, i)) > 0;
    if (!page->is_whole && chosen > SHORT_ROUTINE)
        memset(page->is_shown, 0, count * sizeof *page->is_shown);
    show_hot_spots(page);
    VEC_EACH(loop, &page->loops) {
        const struct region *region = &loop->region;
        bool is_short = !region->has_inner_loop && region->instructions <= SHORT_LOOP;
        for (uint32_t i = region->first; i <= region->last; i++)
            page->is_shown[i] |= i == region->first || i == region->last || (is_short && region_has(region, i));
    }
    for (uint32_t i = 0, gap_start = 0; i <= count; i++) {
        if (i < count && !page->is_shown[i])
            continue;
        if (i - gap_start < LEAST_GAP)
            memset(page->is_shown + gap_start, true, (i - gap_start) * sizeof *page->is_shown);
        gap_start = i + 1;
    }
}

static const char *describe_loop(const struct view *view, const struct region *loop)
{
    static const char *const nouns[CLASS_COUNT] = {"load", "store", "FMA", "FP"};
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "loop of %s instruction%s", text_with_commas(loop->instructions).text,
                    loop->instructions > 1 ? "s" : "");
    if (loop->has_inner_loop)
        return document_text(view->document, "outer %s", text->str);
    const char *separator = ": ";
    for (size_t class = 0; class < CLASS_COUNT; class ++) {
        uint32_t count = loop->count_by_class[class];
        if (nouns[class] && count) {
            g_string_append_printf(text, "%s%u %s%s", separator, count, nouns[class],
                                   count > 1 && class <= CLASS_STORE ? "s" : "");
            separator = ", ";
        }
    }
    return document_text(view->document, "%s; %s", text->str, vector_width_names[region_width(loop)]);
}

/* Returns how many hot loops the instruction is in. */
static uint32_t open_loops(struct page *page, uint32_t instruction)
{
    uint32_t depth = 0;
    VEC_EACH(loop, &page->loops) {
        if (instruction < loop->region.first || instruction > loop->region.last ||
            !region_has(&loop->region, instruction))
            continue;
        depth++;
        if (instruction == loop->region.first)
            listing_add(page->listing,
                        &(struct listing_row){ROW_LOOP, loop->costs, depth,
                                              .text = describe_loop(page->listing->view, &loop->region)});
    }
    return depth;
}

/* NULL if it is that of the row before. */
static const char *describe_source(struct page *page, const struct frame *frame)
{
    const struct view *view = page->listing->view;
    if (!page->sources || frame->file == NO_ID || !frame->line ||
        (frame->file == page->told_source.file && frame->line == page->told_source.line))
        return NULL;
    page->told_source = *frame;
    g_autofree char *name = g_path_get_basename(string_pool_text(&view->profile->strings, frame->file));
    const char *text = source_file_line(sources_file(page->sources, frame->file, page->routine->module), frame->line);
    if (text)
        return document_text(view->document, "%s:%u  %s", name, frame->line, text + strspn(text, " "));
    if (view->profile->functions.items[frame->function].is_inlined)
        return document_text(view->document, "%s:%u  in %s", name, frame->line,
                             profile_function_name(view->profile, frame->function));
    return document_text(view->document, "%s:%u", name, frame->line);
}

static enum row_mark mark_of(const struct routine *routine, uint32_t index)
{
    const struct machine_instruction *instruction = &routine->instructions.items[index];
    enum row_mark mark = routine->links[index].is_target ? MARK_TARGET : MARK_NONE;
    if (routine_is_left_by(routine, instruction))
        return mark | MARK_LEAVES;
    if (instruction->traits & HAS_TARGET)
        return mark | (instruction->target <= instruction->address ? MARK_UP : MARK_DOWN);
    return mark;
}

static void add_instructions(struct page *page)
{
    struct listing *listing = page->listing;
    const struct view *view = listing->view;
    const struct routine *routine = page->routine;
    g_autofree struct cost *hidden = g_new0(struct cost, view->profile->events.count);
    size_t hidden_count = 0;
    uint32_t hidden_depth = 0;
    for (uint32_t i = 0; i < routine->instructions.count; i++) {
        if (!page->is_shown[i]) {
            uint32_t depth = open_loops(page, i);
            hidden_depth = hidden_count++ ? MAX(hidden_depth, depth) : depth;
            costs_add(view, hidden, costs_with_calls(page, i));
            page->told_source.file = NO_ID;
            continue;
        }
        listing_add_gap(listing, &hidden_count, "instruction", hidden, hidden_depth);
        uint32_t depth = open_loops(page, i);
        const char *text = routine_text(view, routine, i);
        const struct location *location = location_at(view, routine, i);
        const struct frame *frame = location_frames(view->profile, location);
        const struct machine_instruction *instruction = &routine->instructions.items[i];
        struct listing_place place = {routine, location->address, instruction, frame->file, frame->line};
        listing_add(listing, &(struct listing_row){ROW_INSTRUCTION, routine_costs(view, routine, i), depth,
                                                   ADDRESS_VALUE(instruction->address), mark_of(routine, i), text,
                                                   describe_source(page, frame), .place = &place});
        uint64_t offset = instruction->address - routine->code.address;
        add_calls(page, offset, offset + instruction->size - 1, depth);
    }
    listing_add_gap(listing, &hidden_count, "instruction", hidden, hidden_depth);
}

/* Without the code, the sampled addresses still tell where the cost is. A call's is that of its last byte. */
static void add_bare_addresses(struct page *page)
{
    struct listing *listing = page->listing;
    const struct view *view = listing->view;
    const struct routine *routine = page->routine;
    size_t events = view->profile->events.count;
    g_autofree struct cost *hidden = g_new0(struct cost, events);
    size_t hidden_count = 0;
    const struct hit *hit = routine->hits.items;
    const struct hit *end = hit + routine->hits.count;
    const struct placed_call *calls = page->calls.items;
    const size_t call_count = calls ? page->calls.count : 0;
    for (size_t call = 0; hit < end || call < call_count;) {
        bool is_hit = hit < end && (call >= call_count || hit->offset <= calls[call].offset);
        g_assert(is_hit ? hit != NULL : calls != NULL);
        uint64_t offset = is_hit ? hit->offset : calls[call].offset;
        uint32_t location = is_hit ? hit->location : calls[call].site->location;
        g_autofree struct cost *costs = g_new0(struct cost, events);
        for (; hit < end && hit->offset == offset; hit++)
            cost_add(&costs[hit->event], hit->cost);
        g_autofree struct cost *with_calls = g_memdup2(costs, events * sizeof *costs);
        for (; call < call_count && calls[call].offset == offset; call++)
            costs_add(view, with_calls, calls[call].site->costs);
        if (!page->is_whole && listing_heat(listing, with_calls) < 2 * WARM_SHARE) {
            costs_add(view, hidden, with_calls);
            hidden_count++;
            continue;
        }
        const struct frame *frame = location_frames(view->profile, &view->profile->locations.items[location]);
        struct listing_place place = {routine, routine->start + offset, NULL, frame->file, frame->line};
        listing_add(listing, &(struct listing_row){ROW_INSTRUCTION, costs, .label = ADDRESS_VALUE(place.module_address),
                                                   .text = document_text(view->document, "+0x%" PRIx64, offset),
                                                   describe_source(page, frame), &place});
        add_calls(page, offset, offset, 0);
    }
    listing_add_gap(listing, &hidden_count, "other instruction", hidden, 0);
}

void code_listing_add(struct listing *listing, struct sources *sources, struct routine *routine,
                      const struct call_sites *calls, bool is_whole)
{
    struct view *view = listing->view;
    struct page page = {listing, sources, routine, .is_whole = is_whole, .told_source.file = NO_ID};
    const char *heading = document_text(view->document, "%s in %s",
                                        profile_function_name(view->profile, routine->function), routine->module->name);
    listing_add(listing, &(struct listing_row){ROW_HEADING, .text = heading});
    if (routine_decode(view, routine)) {
        size_t count = routine->instructions.count;
        routine_name(view, routine);
        page.is_shown = g_new0(bool, count);
        page.costs = g_memdup2(routine->costs, count * view->profile->events.count * sizeof *page.costs);
        place_calls(&page, calls);
        find_hot_loops(&page);
        choose_instructions(&page);
        add_instructions(&page);
    } else {
        place_calls(&page, calls);
        add_bare_addresses(&page);
    }
    VEC_EACH(loop, &page.loops)
        g_free(loop->costs);
    vec_clear(&page.loops);
    vec_clear(&page.calls);
    g_free(page.costs);
    g_free(page.is_shown);
}
