#include "analysis/routine.h"

#include "base/error.h"
#include "base/radix_sort.h"
#include "base/text.h"
#include "model/exact_counts.h"
#include "model/naming.h"
#include "symbols/demangle.h"

#include <inttypes.h>

/* By an instruction's bytes. Compilers repeat themselves, and making text is slow. */
struct known_texts {
    struct id_map ids;
    VEC(const char *) texts;
};

static void routine_free(void *pointer)
{
    struct routine *routine = pointer;
    vec_clear(&routine->hits);
    g_free(routine->totals);
    g_clear_error(&routine->problem);
    g_bytes_unref(routine->code.bytes);
    vec_clear(&routine->instructions);
    g_free(routine->links);
    g_free(routine->costs);
    g_free(routine->locations);
    if (routine->known_texts) {
        id_map_clear(&routine->known_texts->ids);
        vec_clear(&routine->known_texts->texts);
        g_free(routine->known_texts);
    }
    g_free(routine);
}

struct cost *self_by_outer_function(const struct view *view)
{
    const struct function *functions = view->profile->functions.items;
    const struct path_tree *tree = view->calls.tree;
    struct cost *self = g_new0(struct cost, view->profile->functions.count + 1);
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        if (!view->calls.self[node].samples)
            continue;
        uint32_t outer = node;
        while (functions[tree->nodes.items[outer].label].is_inlined && tree->nodes.items[outer].parent)
            outer = tree->nodes.items[outer].parent;
        cost_add(&self[tree->nodes.items[outer].label], view->calls.self[node]);
    }
    return self;
}

/* The hits stay where they are. */
static void move_start(struct routine *routine, uint64_t start)
{
    VEC_EACH(hit, &routine->hits)
        hit->offset += routine->start - start;
    routine->start = start;
}

static int compare_routines(const void *left, const void *right, void *event)
{
    const struct routine *a = *(struct routine *const *)left;
    const struct routine *b = *(struct routine *const *)right;
    return COMPARE(b->totals[*(uint32_t *)event].total, a->totals[*(uint32_t *)event].total);
}

GPtrArray *routines_of_costs(const struct view *view, const struct stack_cost *costs, size_t count, const bool *wanted)
{
    const struct profile *profile = view->profile;
    GPtrArray *routines = g_ptr_array_new_with_free_func(routine_free);
    struct id_map ids = {0};
    for (size_t i = 0; i < count; i++) {
        const struct stack_cost *cost = &costs[i];
        uint32_t location_id = profile->stacks.nodes.items[cost->stack].label;
        const struct location *location = &profile->locations.items[location_id];
        uint32_t function = location_outer_function(profile, location);
        if ((wanted && !wanted[function]) || !view_has_location(view, location_id))
            continue;
        /* A kernel's function is at another address after each boot. */
        struct module *module = profile_module(profile, location->module);
        uint64_t key = module->kind == MODULE_KERNEL ? 0 : location->function_start;
        bool is_exact = profile->events.items[cost->event].is_exact;
        uint32_t id = id_map_intern(&ids, is_exact ? UINT64_MAX - !location->address : key, function, routines->len);
        if (id == routines->len) {
            struct routine routine = {function,
                                      module,
                                      location->function_start,
                                      .totals = g_new0(struct cost, profile->events.count),
                                      .is_exact = is_exact,
                                      .is_given = location->is_given};
            g_ptr_array_add(routines, g_memdup2(&routine, sizeof routine));
        }
        struct routine *routine = routines->pdata[id];
        vec_push(&routine->hits, (struct hit){location->address - location->function_start, location_id, cost->event,
                                              cost->cost, NO_ID});
        cost_add(&routine->totals[cost->event], cost->cost);
    }
    id_map_clear(&ids);
    for (unsigned i = 0; i < routines->len; i++) {
        struct routine *routine = routines->pdata[i];
        vec_sort_by_key(&routine->hits);
        if (routine->is_exact)
            move_start(routine, routine->hits.items->offset);
    }
    return routines;
}

GPtrArray *routines_gather(const struct view *view, const bool *wanted)
{
    GPtrArray *routines = view->routines && !wanted
                              ? g_ptr_array_ref(view->routines)
                              : routines_of_costs(view, view->profile->costs.items, view->profile->costs.count, wanted);
    uint32_t event = view->event_id;
    g_ptr_array_sort_with_data(routines, compare_routines, &event);
    return routines;
}

/* After bytes that make no sense, the next sampled address is the first that is known to start an instruction. */
static void sweep(struct routine *routine)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(routine->code.bytes, &size);
    const struct hit *hit = routine->hits.items;
    const struct hit *end = hit + routine->hits.count;
    bool is_lost = false;
    for (size_t offset = 0; offset < size;) {
        for (; hit < end && hit->offset <= offset; hit++)
            is_lost &= hit->offset != offset;
        size_t limit = is_lost && hit < end && routine->isa != ISA_AARCH64 ? MIN(hit->offset, size) : size;
        struct machine_instruction instruction =
            disasm_decode(routine->isa, bytes + offset, limit - offset, routine->code.address + offset);
        vec_push(&routine->instructions, instruction);
        is_lost |= (instruction.traits & IS_INVALID) != 0;
        offset += instruction.size;
    }
}

/* Its file has named it, but its addresses may be of another build, or not be offsets at all. */
static bool find_given_start(struct routine *routine, const char *name)
{
    if (!routine->hits.items->offset)
        return fail(&routine->problem, "the file has its name, and no addresses");
    struct module *module = routine->module;
    struct symbolizer *symbolizer = module_is_file(module) ? module_symbolizer(module, DETAIL_SOURCE, true) : NULL;
    struct symbol_answer first;
    struct symbol_answer last;
    if (!symbolizer || !symbolizer_lookup(symbolizer, routine->hits.items->offset, &first) ||
        !symbolizer_lookup(symbolizer, routine->hits.items[routine->hits.count - 1].offset, &last) ||
        first.function_start != last.function_start || g_strcmp0(last.frames[last.frame_count - 1].function, name) != 0)
        return fail(&routine->problem, "%s",
                    module->problem ? module->problem->message : "no binary has it at those addresses");
    move_start(routine, first.function_start);
    return true;
}

static bool read_code(struct routine *routine, const char *name)
{
    if (routine_lacks_addresses(routine))
        return fail(&routine->problem, "the counts are by line, and have no addresses");
    if (routine->is_given && !find_given_start(routine, name))
        return false;
    uint64_t start = routine->start;
    uint64_t start_vaddr = 0;
    if (routine->is_exact) {
        if (!module_function_around(routine->module, routine->start, &start, &start_vaddr, &routine->problem))
            return false;
        move_start(routine, start_vaddr);
    }
    uint64_t last_sampled = start + routine->hits.items[routine->hits.count - 1].offset;
    routine->code_start = start;
    return routine->code.bytes ||
           module_read_function(routine->module, start, last_sampled, &routine->code, &routine->problem);
}

/* Callgrind's files have no build ids, but another build's instructions would start elsewhere. A few may anyway: a
 * jump can skip a prefix. */
static bool fits_exact_hits(const struct routine *routine)
{
    size_t strays = 0;
    VEC_EACH(hit, &routine->hits) {
        uint64_t address = routine->code.address + hit->offset;
        uint32_t index = instruction_index_at(routine->instructions.items, routine->instructions.count, address);
        strays += index == NO_ID || routine->instructions.items[index].address != address;
    }
    return strays * 10 <= routine->hits.count;
}

bool routine_decode(const struct view *view, struct routine *routine)
{
    if (routine->problem || routine->costs)
        return !routine->problem;
    if (!view->profile->functions.items[routine->function].has_bounds && !routine->module->problem)
        return fail(&routine->problem, "nothing tells where its functions start");
    if (!read_code(routine, view->profile->functions.items[routine->function].linkage_name))
        return false;
    if (!instruction_set_of(routine->code.elf_machine, &routine->isa))
        return fail(&routine->problem, "only x86 and AArch64 code is disassembled");

    sweep(routine);
    if (routine->is_exact && !fits_exact_hits(routine))
        return fail(&routine->problem, "the counted addresses are not those of the instructions in %s",
                    routine->module->identity.path);
    size_t count = routine->instructions.count;
    routine->known_texts = g_new0(struct known_texts, 1);
    routine->links = loops_find(routine->instructions.items, count);
    routine->costs = g_new0(struct cost, count * view->profile->events.count);
    VEC_EACH(hit, &routine->hits) {
        hit->instruction =
            instruction_index_at(routine->instructions.items, count, routine->code.address + hit->offset);
        if (hit->instruction != NO_ID)
            cost_add(&routine_costs(view, routine, hit->instruction)[hit->event], hit->cost);
    }
    return true;
}

static uint32_t location_of(const struct view *view, const struct routine *routine, uint64_t shown_address)
{
    return profile_location_id(view->profile, routine->module, routine_module_address(routine, shown_address), false);
}

/* The counts' own names hold for what ran, and the rest is in the same function. */
static void name_as_counted(struct profile *profile, struct routine *routine)
{
    for (size_t i = 0; i < routine->instructions.count; i++) {
        struct frame frame = *location_frames(profile, &profile->locations.items[routine->locations[i]]);
        frame.function = routine->function;
        routine->locations[i] =
            exact_add_location(profile, exact_frame_id(profile, frame), routine->instructions.items[i].address);
    }
    VEC_EACH(hit, &routine->hits)
        if (hit->instruction != NO_ID)
            routine->locations[hit->instruction] = hit->location;
}

void routine_name(const struct view *view, struct routine *routine)
{
    if (routine->locations)
        return;
    routine->locations = g_new(uint32_t, routine->instructions.count);
    for (size_t i = 0; i < routine->instructions.count; i++)
        routine->locations[i] = location_of(view, routine, routine->instructions.items[i].address);
    profile_name_locations(view->profile, DETAIL_SOURCE);
    if (routine->is_exact)
        name_as_counted(view->profile, routine);
}

bool routine_is_left_by(const struct routine *routine, const struct machine_instruction *instruction)
{
    return instruction->flow == FLOW_CALL || (instruction->flow == FLOW_JUMP && instruction->traits & HAS_OPERAND) ||
           (instruction->traits & HAS_TARGET &&
            instruction->target - routine->code.address >= g_bytes_get_size(routine->code.bytes));
}

static void append_target_name(GString *text, const struct view *view, const struct routine *routine, uint64_t address)
{
    struct profile *profile = view->profile;
    uint32_t id = location_of(view, routine, address);
    profile_name_locations(profile, DETAIL_SOURCE);
    const struct location *target = &profile->locations.items[id];
    uint32_t function = location_outer_function(profile, target);
    if (!profile->functions.items[function].has_bounds)
        return;
    g_string_append_printf(text, " <%s", profile_function_name(profile, function));
    if (target->address != target->function_start)
        g_string_append_printf(text, "+0x%" PRIx64, target->address - target->function_start);
    g_string_append_c(text, '>');
}

static void append_slot_name(GString *text, const struct view *view, struct module *module, uint64_t slot)
{
    struct symbolizer *symbolizer = module_is_file(module) ? module_symbolizer(module, DETAIL_SOURCE, false) : NULL;
    const char *name = symbolizer ? symbolizer_slot_name(symbolizer, slot) : NULL;
    g_autofree char *plain = name && !view->profile->keeps_mangled_names ? demangle(name) : NULL;
    if (name)
        g_string_append_printf(text, " <%s>", plain ? plain : name);
}

static const char *make_text(const struct view *view, const struct routine *routine,
                             const struct machine_instruction *instruction, const uint8_t *bytes)
{
    g_autoptr(GString) text = g_string_new(NULL);
    disasm_append_text(text, routine->isa, view->options->syntax, bytes, instruction);
    if (instruction->traits & HAS_TARGET && routine_is_left_by(routine, instruction))
        append_target_name(text, view, routine, instruction->target);
    else if (instruction->traits & HAS_OPERAND && instruction->class == CLASS_CONTROL)
        append_slot_name(text, view, routine->module, instruction->target);
    return g_string_chunk_insert_len(view->document->strings, text->str, (gssize)text->len);
}

const char *routine_text(const struct view *view, const struct routine *routine, uint32_t index)
{
    const struct machine_instruction *instruction = &routine->instructions.items[index];
    const uint8_t *bytes = g_bytes_get_data(routine->code.bytes, NULL);
    bytes += instruction->address - routine->code.address;
    uint64_t key = 0;
    if (instruction->size > sizeof key || instruction->traits & (HAS_TARGET | HAS_OPERAND))
        return make_text(view, routine, instruction, bytes);
    memcpy(&key, bytes, instruction->size);
    struct known_texts *known = routine->known_texts;
    uint32_t id = id_map_intern(&known->ids, key, instruction->size, known->texts.count);
    if (id >= known->texts.count)
        vec_push(&known->texts, make_text(view, routine, instruction, bytes));
    return known->texts.items[id];
}
