/* The figures that need machine code: the instruction mix, and one function's lines and instructions. */
#include "analysis/code_tables.h"
#include "analysis/diff/comparison.h"
#include "analysis/diff/names.h"
#include "analysis/instruction_table.h"
#include "analysis/routine.h"

#include <inttypes.h>

enum {
    CONCENTRATED_FUNCTIONS = 5,
    MIXED_FUNCTIONS = 50,
};

static const double LEAST_DECODED_SHARE = 0.7;

static void gather_share(struct gatherer *gatherer, const char *id, double share)
{
    const struct profile_event *event = gatherer->view.event;
    gather_total(gatherer,
                 (struct measure){SUBJECT_METRIC, id, VALUE_SHARE, MORE_IS_NEITHER, event->is_exact ? EXACT : STEADY,
                                  .is_level = true},
                 (struct reading){.grain = event->is_exact ? 0 : 1 / (double)event->cost.samples}, share);
}

static void gather_mix(struct gatherer *gatherer, const bool *wanted)
{
    const struct view *view = &gatherer->view;
    g_autoptr(GPtrArray) routines = routines_gather(view, wanted);
    double by_class[CLASS_COUNT] = {0};
    double vectors = 0;
    double decoded = 0;
    for (unsigned i = 0; i < routines->len; i++) {
        struct routine *routine = routines->pdata[i];
        if (!module_is_file(routine->module) || !routine_decode(view, routine))
            continue;
        for (uint32_t index = 0; index < routine->instructions.count; index++) {
            double cost = (double)routine_costs(view, routine, index)[view->event_id].total;
            by_class[routine->instructions.items[index].class] += cost;
            vectors += routine->instructions.items[index].width == WIDTH_SCALAR ? 0 : cost;
            decoded += cost;
        }
    }
    if (decoded < LEAST_DECODED_SHARE * (double)view->event->cost.total)
        return;
    for (size_t class = 0; class < CLASS_COUNT; class ++) {
        g_autofree char *id = g_strconcat("mix_", instruction_class_names[class], NULL);
        gather_share(gatherer, id, by_class[class] / decoded);
    }
    gather_share(gatherer, "mix_vector", vectors / decoded);
}

void gather_shape(struct gatherer *gatherer)
{
    struct view *view = &gatherer->view;
    double total = (double)view->event->cost.total;
    if (total == 0)
        return;
    g_autofree struct cost *self = self_by_outer_function(view);
    view->top = MIXED_FUNCTIONS;
    ranking hottest = view_rank(view, &(struct table){0}, self, NULL, view->profile->functions.count);
    view->top = 0;
    g_autofree bool *wanted = g_new0(bool, view->profile->functions.count);
    double first_few = 0;
    double all = 0;
    VEC_EACH(function, &hottest) {
        wanted[function->id] = true;
        all += (double)function->self.total;
        first_few = function - hottest.items < CONCENTRATED_FUNCTIONS ? all : first_few;
    }
    gather_share(gatherer, "hottest_function", hottest.count ? (double)hottest.items->self.total / total : 0);
    gather_share(gatherer, "hottest_five", first_few / total);
    vec_clear(&hottest);
    if (all >= LEAST_DECODED_SHARE * total)
        gather_mix(gatherer, wanted);
}

static const char *text_of(const struct table *table, size_t row, const char *id)
{
    struct value cell = table_cell(table, row, id);
    return cell.kind == VALUE_TEXT ? cell.text : NULL;
}

static struct code_item *find_item(struct gatherer *gatherer, struct code_list *list, const char *place,
                                   uint64_t position, bool *is_new)
{
    struct string_pool *names = &gatherer->comparison->names;
    uint32_t place_id = string_pool_id(names, place);
    uint32_t id = id_map_intern(&list->ids, position, place_id, list->items.count);
    if ((*is_new = id == list->items.count))
        vec_push(&list->items, (struct code_item){string_pool_text(names, place_id), .position = position});
    return &list->items.items[id];
}

static struct code_item *find_line(struct gatherer *gatherer, const struct table *table, size_t row)
{
    const char *file = text_of(table, row, "file");
    struct value line = table_cell(table, row, "line");
    if (!file || line.kind == VALUE_NULL)
        return NULL;
    g_autofree char *base = g_path_get_basename(file);
    bool is_new;
    struct code_item *item = find_item(gatherer, &gatherer->side->lines, base, line.number, &is_new);
    g_autofree char *text = is_new ? g_strdup_printf("%s:%" PRIu64, base, line.number) : NULL;
    item->text = is_new ? string_pool_intern(&gatherer->comparison->names, text) : item->text;
    return item;
}

static void add_cost(struct gatherer *gatherer, uint32_t measure, struct code_list *list, struct code_item *item,
                     struct value cost)
{
    item->cost += (double)cost.number;
    vec_push(&gatherer->figures->entries,
             (struct entry){measure, (uint32_t)(item - list->items.items), NO_ID, .value = (double)cost.number});
}

/* Addresses, and distances to them, change with every build. */
static void sign_instruction(struct code_item *item)
{
    g_autofree char *mnemonic = g_strndup(item->text, strcspn(item->text, " \t"));
    item->family = g_str_hash(mnemonic);
    item->signature = 1;
    for (const char *next = item->text; *next;) {
        size_t digits = g_str_has_prefix(next, "0x") ? 2 + strspn(next + 2, "0123456789abcdef") : 0;
        item->signature = item->signature * 33 + (uint8_t)*next;
        next += MAX(digits, 1);
    }
}

static void gather_instructions(struct gatherer *gatherer, uint32_t measure)
{
    struct view *view = &gatherer->view;
    struct code_list *list = &gatherer->side->instructions;
    struct table *table = document_add_table(view->document, "", "", instructions_table.columns);
    instructions_table.fill(view, table);
    for (size_t row = 0; row < table_row_count(table); row++) {
        const char *text = text_of(table, row, "text");
        if (!text)
            continue;
        bool is_new;
        struct code_item *item = find_item(gatherer, list, text_of(table, row, "function"),
                                           table_cell(table, row, "address").number, &is_new);
        add_cost(gatherer, measure, list, item, table_cell(table, row, "self"));
        if (!is_new)
            continue;
        item->text = string_pool_intern(&gatherer->comparison->names, text);
        sign_instruction(item);
        /* A line is known by its operations, in any order and with any registers. */
        struct code_item *line = find_line(gatherer, table, row);
        if (line && !strstr(text, "nop"))
            line->signature += (uint32_t)id_map_hash(item->family, 0);
        item->source = line ? line->text : NULL;
    }
}

static void gather_lines(struct gatherer *gatherer, uint32_t measure)
{
    struct view *view = &gatherer->view;
    struct table *table = document_add_table(view->document, "", "", lines_table.columns);
    lines_table.fill(view, table);
    for (size_t row = 0; row < table_row_count(table); row++)
        add_cost(gatherer, measure, &gatherer->side->lines, find_line(gatherer, table, row),
                 table_cell(table, row, "self"));
}

void gather_code(struct gatherer *gatherer, struct measure measure, struct reading reading)
{
    struct view *view = &gatherer->view;
    size_t count = view->profile->functions.count;
    g_autofree bool *chosen = g_new0(bool, count);
    for (uint32_t function = 0; function < count; function++) {
        uint32_t name = gather_function_name(gatherer, function);
        chosen[function] = name_is_meant(string_pool_text(&gatherer->comparison->names, name),
                                         gatherer->comparison->options->report->function);
    }
    view->has_choice = true;
    view->choice = (struct code_choice){chosen, count, .file = NO_ID};
    measure.is_main = false;
    measure.subject = SUBJECT_LINE;
    gather_lines(gatherer, gather_measure(gatherer, measure, reading));
    measure.subject = SUBJECT_INSTRUCTION;
    gather_instructions(gatherer, gather_measure(gatherer, measure, reading));
    view->has_choice = false;
    view->choice = (struct code_choice){0};
}
