#include "analysis/mix.h"

#include "symbols/source_file.h"

static void add_instruction(struct region *region, uint32_t index, struct cost cost)
{
    const struct machine_instruction *instruction = &region->routine->instructions.items[index];
    region->first = region->instructions++ ? region->first : index;
    region->last = index;
    cost_add(&region->cost, cost);
    region->by_class[instruction->class] += cost.total;
    region->by_width[instruction->width] += cost.total;
    region->count_by_class[instruction->class]++;
    region->count_by_width[instruction->width]++;
    region->votes[(instruction->traits & FP_ARITHMETIC) != 0][instruction->width] += cost.total;
    region->arithmetic_by_width[instruction->width] += (instruction->traits & FP_ARITHMETIC) != 0;
    region->calls += instruction->flow == FLOW_CALL;
}

static int compare_regions(const void *left, const void *right)
{
    const struct region *a = left;
    const struct region *b = right;
    return a->depth != b->depth ? COMPARE(a->depth, b->depth) : COMPARE(a->head, b->head);
}

static enum vector_width commonest_width(const uint64_t *weights)
{
    enum vector_width commonest = WIDTH_SCALAR;
    for (enum vector_width width = commonest; width < WIDTH_COUNT; width++)
        commonest = weights[width] > weights[commonest] ? width : commonest;
    return commonest;
}

/* An innermost loop runs all its instructions, wherever skid puts its samples. So they speak for the width of its
 * floating-point arithmetic or, without any, for that of its vector instructions if these are a quarter of it. */
static void vote_for_width(const struct region *loop, struct region *regions, const uint32_t *region_of_head)
{
    uint64_t arithmetic[WIDTH_COUNT];
    uint64_t vectors[WIDTH_COUNT];
    for (size_t width = 0; width < WIDTH_COUNT; width++) {
        arithmetic[width] = loop->arithmetic_by_width[width];
        vectors[width] = width == WIDTH_SCALAR ? 0 : loop->count_by_width[width];
    }
    bool has_arithmetic = arithmetic[commonest_width(arithmetic)];
    if (!has_arithmetic && (loop->instructions - loop->count_by_width[WIDTH_SCALAR]) * 4 < loop->instructions)
        return;
    enum vector_width width = commonest_width(has_arithmetic ? arithmetic : vectors);
    uint64_t weight = 2 * loop->cost.total; /* to outweigh the same samples where they landed */
    regions[0].votes[has_arithmetic][width] += weight;
    EACH_LOOP_AROUND(head, loop->routine, loop->head)
        regions[region_of_head[head]].votes[has_arithmetic][width] += weight;
}

region_list regions_of(const struct view *view, const struct routine *routine)
{
    size_t count = routine->instructions.count;
    g_autofree uint32_t *region_of_head = g_new0(uint32_t, count);
    region_list regions = {0};
    vec_push(&regions, (struct region){.routine = routine, .head = NO_ID});
    for (uint32_t i = 0; i < count; i++) {
        if (!routine->links[i].is_head)
            continue;
        region_of_head[i] = (uint32_t)regions.count;
        vec_push(&regions, (struct region){.routine = routine, .head = i});
    }
    for (uint32_t i = 0; i < count; i++) {
        struct cost cost = routine_costs(view, routine, i)[view->event_id];
        add_instruction(&regions.items[0], i, cost);
        EACH_LOOP_AROUND(loop, routine, i) {
            struct region *region = &regions.items[region_of_head[loop]];
            add_instruction(region, i, cost);
            region->has_inner_loop |= routine->links[i].is_head && loop != i;
            regions.items[region_of_head[i]].depth += routine->links[i].is_head;
        }
    }
    VEC_EACH(loop, &regions)
        if (loop->head != NO_ID && !loop->has_inner_loop)
            vote_for_width(loop, regions.items, region_of_head);
    vec_sort(&regions, compare_regions);
    return regions;
}

bool region_has(const struct region *region, uint32_t instruction)
{
    EACH_LOOP_AROUND(loop, region->routine, instruction)
        if (loop == region->head)
            return true;
    return region->head == NO_ID;
}

enum vector_width region_width(const struct region *region)
{
    enum vector_width of_arithmetic = commonest_width(region->votes[true]);
    return region->votes[true][of_arithmetic] ? of_arithmetic : commonest_width(region->votes[false]);
}

void mix_note_skid(struct document *document)
{
    VEC_EACH(finding, &document->findings)
        if (strcmp(finding->id, "skid") == 0)
            return;
    document_add_finding(document, "skid", SEVERITY_INFO,
                         "Samples may have skid, and land just after the instruction that was slow", NULL,
                         "to avoid skid, use hotlens mem, or -e cycles:pp on x86");
}

const struct frame *region_source(const struct view *view, const struct region *region)
{
    const struct routine *routine = region->routine;
    const struct profile *profile = view->profile;
    uint32_t location = NO_ID;
    uint64_t most = 0;
    VEC_EACH(hit, &routine->hits) {
        if (hit->instruction == NO_ID || !region_has(region, hit->instruction))
            continue;
        uint64_t total = routine_costs(view, routine, hit->instruction)[view->event_id].total;
        if (total > most) {
            most = total;
            location = hit->location;
        }
    }
    const struct frame *source = NULL;
    for (size_t i = 0; location != NO_ID && i < profile->locations.items[location].frame_count; i++) {
        const struct frame *frame = location_frames(profile, &profile->locations.items[location]) + i;
        if (frame->file == NO_ID || !frame->line)
            continue;
        if (!is_system_header(string_pool_text(&profile->strings, frame->file)))
            return frame;
        source = source ? source : frame;
    }
    return source;
}

// clang-format off
#define MIX_COLUMNS \
    {"load", "Load", COLUMN_PLAIN}, {"store", "Store", COLUMN_PLAIN}, {"fma", "FMA", COLUMN_PLAIN}, \
    {"fp", "FP", COLUMN_PLAIN}, {"alu", "ALU", COLUMN_PLAIN}, {"control", "Ctrl", COLUMN_PLAIN}, \
    {"other", NULL, COLUMN_PLAIN}, {"scalar", NULL, COLUMN_PLAIN}, {"vector_64", NULL, COLUMN_PLAIN}, \
    {"vector_128", NULL, COLUMN_PLAIN}, {"vector_256", NULL, COLUMN_PLAIN}, {"vector_512", NULL, COLUMN_PLAIN}, \
    {"vector_scalable", NULL, COLUMN_PLAIN}, {"width", "Width", COLUMN_PLAIN}, {"instructions", NULL, COLUMN_PLAIN}
#define REGION_COLUMNS \
    EVENT_COLUMN, {"self_share", "Self", COLUMN_PLAIN}, {"self", NULL, COLUMN_PLAIN}, {"samples", NULL, COLUMN_PLAIN}, \
    MIX_COLUMNS, {"module", NULL, COLUMN_PATH}
// clang-format on

/* `rest` holds the cells after REGION_COLUMNS. */
static void add_region_row(const struct view *view, struct table *table, const struct region *region,
                           const struct value *rest, size_t rest_count)
{
    VEC(struct value) cells = {0};
    vec_push(&cells, view_event(view));
    vec_push(&cells, view_share(view, region->cost));
    vec_push(&cells, view_cost(view, region->cost));
    vec_push(&cells, view_samples(view, region->cost));
    for (size_t class = 0; class < CLASS_COUNT; class ++)
        vec_push(&cells, share_value(region->by_class[class], region->cost.total));
    for (size_t width = 0; width < WIDTH_COUNT; width++)
        vec_push(&cells, share_value(region->by_width[width], region->cost.total));
    vec_push(&cells, text_value(vector_width_names[region_width(region)]));
    vec_push(&cells, COUNT_VALUE(region->instructions));
    vec_push(&cells, text_value(region->routine->module->name));
    for (size_t i = 0; i < rest_count; i++)
        vec_push(&cells, rest[i]);
    table_add_cells(table, cells.items, cells.count);
    vec_clear(&cells);
}

static void add_loop_row(const struct view *view, struct table *table, const struct region *loop)
{
    const struct machine_instruction *instructions = loop->routine->instructions.items;
    const struct frame *source = region_source(view, loop);
    const struct value rest[] = {
        ADDRESS_VALUE(instructions[loop->head].address),
        ADDRESS_VALUE(instructions[loop->first].address),
        ADDRESS_VALUE(instructions[loop->last].address + instructions[loop->last].size),
        INTEGER_VALUE(loop->depth),
        FLAG_VALUE(!loop->has_inner_loop),
        view_function(view, loop->routine->function),
        source ? text_value(string_pool_text(&view->profile->strings, source->file)) : NULL_VALUE,
        source ? INTEGER_VALUE(source->line) : NULL_VALUE,
    };
    add_region_row(view, table, loop, rest, G_N_ELEMENTS(rest));
}

/* Whether no region of a routine with this cost can be among the rows that will be shown. */
static bool is_outranked(const struct view *view, const region_list *regions, struct cost cost)
{
    size_t costlier = 0;
    for (size_t i = 0; view->top && i < regions->count; i++)
        costlier += regions->items[i].cost.total >= cost.total;
    return !cost.samples || (view->top && costlier >= view->top);
}

static void fill_regions(struct view *view, struct table *table, bool wants_loops)
{
    g_autoptr(GPtrArray) routines = routines_gather(view, NULL);
    region_list regions = {0};
    VEC(struct cost) costs = {0};
    for (unsigned i = 0; i < routines->len; i++) {
        struct routine *routine = routines->pdata[i];
        if (is_outranked(view, &regions, routine->totals[view->event_id]))
            break;
        region_list own = routine_decode(view, routine) ? regions_of(view, routine) : (region_list){0};
        VEC_EACH(region, &own) {
            if ((region->head != NO_ID) == wants_loops && region->cost.samples) {
                vec_push(&regions, *region);
                vec_push(&costs, region->cost);
            }
        }
        vec_clear(&own);
    }
    ranking rows = regions.items ? view_rank(view, table, costs.items, NULL, costs.count) : (ranking){0};
    VEC_EACH(row, &rows) {
        const struct region *region = &regions.items[row->id];
        if (wants_loops)
            add_loop_row(view, table, region);
        else
            add_region_row(view, table, region, (struct value[]){view_function(view, region->routine->function)}, 1);
    }
    if (rows.count && view->event->has_skid)
        mix_note_skid(view->document);
    vec_clear(&rows);
    vec_clear(&costs);
    vec_clear(&regions);
}

static void fill_mix(struct view *view, struct table *table)
{
    fill_regions(view, table, false);
}

static void fill_loops(struct view *view, struct table *table)
{
    fill_regions(view, table, true);
}

const struct table_kind mix_table = {
    "mix", "Instruction mix", (const struct column[]){REGION_COLUMNS, {"function", "Function", COLUMN_NAME}, {0}},
    .fill = fill_mix};

const struct table_kind loops_table = {"loops", "Loops",
                                       (const struct column[]){REGION_COLUMNS,
                                                               {"address", "Loop", COLUMN_PLAIN},
                                                               {"start", NULL, COLUMN_PLAIN},
                                                               {"end", NULL, COLUMN_PLAIN},
                                                               {"depth", NULL, COLUMN_PLAIN},
                                                               {"innermost", NULL, COLUMN_PLAIN},
                                                               {"function", "Function", COLUMN_NAME},
                                                               {"file", NULL, COLUMN_PATH},
                                                               {"line", NULL, COLUMN_PLAIN},
                                                               {0}},
                                       .fill = fill_loops};
