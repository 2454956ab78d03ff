#include "analysis/instruction_table.h"

#include "analysis/routine.h"

struct site {
    struct routine *routine;
    const struct hit *hit;
};

static void add_row(const struct view *view, struct table *table, const struct routine *routine, uint32_t index,
                    uint32_t location_id, struct cost cost)
{
    const char *text = index == NO_ID ? NULL : routine_text(view, routine, index);
    const struct profile *profile = view->profile;
    const struct location *location = &profile->locations.items[location_id];
    const struct frame *frame = location_frames(profile, location);
    const struct machine_instruction *instruction = index == NO_ID ? NULL : &routine->instructions.items[index];
    uint32_t loop = instruction ? routine_innermost_loop(routine, index) : NO_ID;
    uint64_t offset =
        location->address - (routine->is_exact || routine->is_given ? routine->start : location->function_start);
    table_add_row(table, view_event(view), COST_CELLS(view, &(struct ranked){.self = cost}),
                  ADDRESS_VALUE(instruction ? instruction->address : routine->start + offset), text_value(text),
                  text_value(instruction ? instruction_class_names[instruction->class] : NULL),
                  text_value(instruction ? vector_width_names[instruction->width] : NULL),
                  instruction && instruction->traits & HAS_TARGET ? ADDRESS_VALUE(instruction->target) : NULL_VALUE,
                  instruction ? FLAG_VALUE(routine->links[index].is_target) : NULL_VALUE,
                  loop == NO_ID ? NULL_VALUE : ADDRESS_VALUE(routine->instructions.items[loop].address),
                  view_function(view, routine->function),
                  routine->is_given && !routine->start ? NULL_VALUE : COUNT_VALUE(offset),
                  text_value(routine->module->name),
                  location->frame_count > 1 ? view_function(view, frame->function) : NULL_VALUE,
                  text_value(string_pool_text(&profile->strings, frame->file)),
                  frame->line ? INTEGER_VALUE(frame->line) : NULL_VALUE);
}

static void add_all(const struct view *view, struct table *table, struct routine *routine)
{
    routine_name(view, routine);
    for (uint32_t i = 0; i < routine->instructions.count; i++)
        if (view_has_location(view, routine->locations[i]))
            add_row(view, table, routine, i, routine->locations[i], routine_costs(view, routine, i)[view->event_id]);
}

static void fill_instructions(struct view *view, struct table *table)
{
    bool lists_all = view->has_choice && !view->top && !view->options->least_share;
    g_autoptr(GPtrArray) routines = routines_gather(view, NULL);
    VEC(struct site) sites = {0};
    VEC(struct cost) costs = {0};
    for (unsigned i = 0; i < routines->len; i++) {
        struct routine *routine = routines->pdata[i];
        if (routine_lacks_addresses(routine))
            continue;
        if (lists_all && routine_decode(view, routine)) {
            add_all(view, table, routine);
            continue;
        }
        VEC_EACH(hit, &routine->hits) {
            if (hit == routine->hits.items || hit[-1].offset != hit->offset) {
                vec_push(&sites, (struct site){routine, hit});
                vec_push(&costs, (struct cost){0});
            }
            if (hit->event == view->event_id)
                cost_add(&costs.items[costs.count - 1], hit->cost);
        }
    }
    ranking rows = sites.items ? view_rank(view, table, costs.items, NULL, costs.count) : (ranking){0};
    VEC_EACH(row, &rows) {
        const struct site *site = &sites.items[row->id];
        routine_decode(view, site->routine);
        add_row(view, table, site->routine, site->hit->instruction, site->hit->location, row->self);
    }
    vec_clear(&rows);
    vec_clear(&costs);
    vec_clear(&sites);
}

const struct table_kind instructions_table = {"instructions", "Instructions",
                                              (const struct column[]){EVENT_COLUMN,
                                                                      COST_COLUMNS,
                                                                      {"address", "Address", COLUMN_PLAIN},
                                                                      {"text", "Instruction", COLUMN_PLAIN},
                                                                      {"class", NULL, COLUMN_PLAIN},
                                                                      {"width", NULL, COLUMN_PLAIN},
                                                                      {"target", NULL, COLUMN_PLAIN},
                                                                      {"is_target", NULL, COLUMN_PLAIN},
                                                                      {"loop", NULL, COLUMN_PLAIN},
                                                                      {"function", "Function", COLUMN_NAME},
                                                                      {"offset", NULL, COLUMN_PLAIN},
                                                                      {"module", NULL, COLUMN_PATH},
                                                                      {"inlined_function", NULL, COLUMN_PLAIN},
                                                                      {"file", NULL, COLUMN_PATH},
                                                                      {"line", NULL, COLUMN_PLAIN},
                                                                      {0}},
                                              .fill = fill_instructions};
