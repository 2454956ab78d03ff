#include "formats/callgrind/export.h"

#include "formats/callgrind/writer.h"
#include "model/call_tree.h"
#include "model/exact_counts.h"
#include "model/given_stacks.h"
#include "model/machine_code.h"

/* A line of the file: the own cost of a place, or its calls to one function. */
struct record {
    struct frame frame;
    uint64_t address;
    uint32_t callee; /* NO_ID for own cost */
    uint32_t row;    /* of `costs` */
    uint64_t calls;
};

struct exporter {
    struct profile *profile;
    size_t event_count;
    VEC(struct record) records;
    VEC(uint64_t) costs;
    struct id_map frame_ids, place_ids, record_ids;
    bool has_sampled_calls;
};

static struct record *record_at(struct exporter *exporter, struct frame frame, uint64_t address, uint32_t callee)
{
    uint32_t id =
        id_map_intern(&exporter->frame_ids, id_pair(frame.function, frame.file), frame.line, exporter->frame_ids.count);
    id = id_map_intern(&exporter->place_ids, address, id, exporter->place_ids.count);
    id = id_map_intern(&exporter->record_ids, id, callee, exporter->records.count);
    if (id == exporter->records.count) {
        vec_push(&exporter->records, (struct record){frame, address, callee, .row = id});
        vec_extend_to(&exporter->costs, exporter->records.count * exporter->event_count);
    }
    return &exporter->records.items[id];
}

static uint64_t *costs_of(const struct exporter *exporter, const struct record *record)
{
    return exporter->costs.items + record->row * exporter->event_count;
}

/* The format has ELF addresses. */
static uint64_t sampled_address(const struct profile *profile, const struct location *location)
{
    return location->is_given ? 0 : location_shown_address(profile, location);
}

static void add_own_costs(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    VEC_EACH(cost, &profile->costs) {
        const struct location *leaf = stack_leaf(profile, cost->stack);
        uint64_t address = profile->events.items[cost->event].is_exact ? leaf->address : sampled_address(profile, leaf);
        costs_of(exporter, record_at(exporter, *location_frames(profile, leaf), address, NO_ID))[cost->event] +=
            cost->cost.total;
    }
}

static void add_arcs(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    for (size_t id = 0; id < profile->arcs.list.count; id++) {
        const struct call_arc *arc = &profile->arcs.list.items[id];
        const struct location *site = &profile->locations.items[arc->site];
        struct record *record = record_at(exporter, *location_frames(profile, site), site->address, arc->callee);
        record->calls += arc->calls;
        for (size_t event = 0; event < exporter->event_count; event++)
            costs_of(exporter, record)[event] += arc_cost(&profile->events.items[event], id);
    }
}

/* A walk of the stacks' tree that knows which functions are running. */
struct walk {
    struct exporter *exporter;
    uint64_t *inclusive; /* by node and event */
    uint64_t *samples;   /* by node */
    uint32_t *first_child, *next_sibling;
    uint32_t *running; /* by function */
    bool *is_called;   /* likewise: in some stack */
};

/* A call into a function that is running already costs nothing, so that recursion is counted once. */
static void add_call(struct walk *walk, uint32_t node, const struct location *site, struct frame frame, uint32_t callee)
{
    struct exporter *exporter = walk->exporter;
    struct record *record = record_at(exporter, frame, sampled_address(exporter->profile, site), callee);
    record->calls += walk->samples[node];
    exporter->has_sampled_calls = true;
    for (size_t event = 0; event < exporter->event_count && !walk->running[callee]; event++)
        costs_of(exporter, record)[event] += walk->inclusive[node * exporter->event_count + event];
}

/* Readers take a function's inclusive cost from its callers if it has any, so where it has none it gets one. */
static void add_root_call(struct walk *walk, uint32_t node, uint32_t root, uint32_t callee)
{
    struct profile *profile = walk->exporter->profile;
    struct module *unknown = profile_module(profile, stack_leaf(profile, node)->module)->set->unknown;
    uint32_t module = profile_module_id(profile, unknown);
    bool is_cut = root != STACK_COMPLETE && root < STACK_END_COUNT;
    g_autofree char *name = is_cut ? g_strdup_printf("[cut: %s]", stack_end_text(root)) : g_strdup("[root]");
    uint32_t caller = given_function_id(profile, profile->modules.items[module].first_alike, name, NULL, false);
    add_call(walk, node, &(struct location){.is_given = true}, (struct frame){caller, 0, NO_ID}, callee);
}

static void enter(struct walk *walk, uint32_t node)
{
    const struct profile *profile = walk->exporter->profile;
    const struct location *location = stack_leaf(profile, node);
    const struct frame *frames = location_frames(profile, location);
    uint32_t parent = profile->stacks.nodes.items[node].parent;
    for (uint32_t i = location->frame_count; i-- > 0; walk->running[frames[i].function]++) {
        if (i + 1 < location->frame_count)
            add_call(walk, node, location, frames[i + 1], frames[i].function);
        else if (parent >= ROOT_COUNT)
            add_call(walk, node, stack_leaf(profile, parent), *location_frames(profile, stack_leaf(profile, parent)),
                     frames[i].function);
        else if (walk->is_called[frames[i].function])
            add_root_call(walk, node, parent, frames[i].function);
    }
}

static void leave(struct walk *walk, uint32_t node)
{
    const struct profile *profile = walk->exporter->profile;
    const struct location *location = stack_leaf(profile, node);
    for (uint32_t i = 0; i < location->frame_count; i++)
        walk->running[location_frames(profile, location)[i].function]--;
}

static void walk_under(struct walk *walk, uint32_t root)
{
    const struct path_node *nodes = walk->exporter->profile->stacks.nodes.items;
    for (uint32_t node = walk->first_child[root]; node;) {
        enter(walk, node);
        uint32_t next = walk->first_child[node];
        for (; !next && node != root; node = nodes[node].parent) {
            leave(walk, node);
            next = walk->next_sibling[node];
        }
        node = next;
    }
}

static void add_sampled_calls(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    size_t count = profile->stacks.nodes.count;
    size_t events = exporter->event_count;
    g_autofree uint64_t *inclusive = g_new0(uint64_t, count * events);
    g_autofree uint64_t *samples = g_new0(uint64_t, count);
    g_autofree uint32_t *first_child = g_new0(uint32_t, count);
    g_autofree uint32_t *next_sibling = g_new0(uint32_t, count);
    g_autofree uint32_t *running = g_new0(uint32_t, profile->functions.count);
    g_autofree bool *is_called = g_new0(bool, profile->functions.count);
    VEC_EACH(cost, &profile->costs) {
        if (!profile->events.items[cost->event].is_exact) {
            inclusive[cost->stack * events + cost->event] += cost->cost.total;
            samples[cost->stack] += cost->cost.samples;
        }
    }
    for (size_t node = count; node-- > ROOT_COUNT;) {
        uint32_t parent = profile->stacks.nodes.items[node].parent;
        if (!samples[node])
            continue;
        samples[parent] += samples[node];
        is_called[location_outer_function(profile, stack_leaf(profile, (uint32_t)node))] |= parent >= ROOT_COUNT;
        for (size_t event = 0; event < events; event++)
            inclusive[parent * events + event] += inclusive[node * events + event];
        next_sibling[node] = first_child[parent];
        first_child[parent] = (uint32_t)node;
    }
    struct walk walk = {exporter, inclusive, samples, first_child, next_sibling, running, is_called};
    for (uint32_t root = 0; root < ROOT_COUNT; root++)
        walk_under(&walk, root);
}

static int compare_records(const void *left, const void *right)
{
    const struct record *a = left;
    const struct record *b = right;
    return a->frame.function != b->frame.function ? COMPARE(a->frame.function, b->frame.function)
           : a->address != b->address             ? COMPARE(a->address, b->address)
                                                  : COMPARE(a->row, b->row);
}

static const char *object_path(struct profile *profile, uint32_t id)
{
    const struct module *module = profile_module(profile, id);
    return module == module->set->unknown ? NULL : string_pool_intern(&profile->strings, module->identity.path);
}

static struct callgrind_position *function_positions(struct profile *profile, const struct exporter *exporter)
{
    struct callgrind_position *positions = g_new0(struct callgrind_position, profile->functions.count);
    VEC_EACH(record, &exporter->records) {
        const uint32_t ids[] = {record->frame.function, record->callee};
        for (const uint32_t *id = ids; id < ids + G_N_ELEMENTS(ids) && *id != NO_ID; id++) {
            const struct function *function = &profile->functions.items[*id];
            if (!positions[*id].function)
                positions[*id] =
                    (struct callgrind_position){object_path(profile, function->module), function->file,
                                                profile_function_name(profile, *id), .file = function->file};
        }
    }
    return positions;
}

static void write_records(struct exporter *exporter, struct callgrind_writer *writer)
{
    struct profile *profile = exporter->profile;
    g_autofree struct callgrind_position *positions = function_positions(profile, exporter);
    vec_sort(&exporter->records, compare_records);
    VEC_EACH(record, &exporter->records) {
        struct callgrind_position at = positions[record->frame.function];
        at.file = record->frame.file != NO_ID ? string_pool_text(&profile->strings, record->frame.file) : at.file;
        at.line = record->frame.line;
        at.address = record->address;
        /* callgrind_annotate takes the cost of 0 calls for the caller's own. */
        if (record->callee == NO_ID)
            callgrind_write_cost(writer, &at, costs_of(exporter, record));
        else
            callgrind_write_call(writer, &at, &positions[record->callee], MAX(record->calls, 1),
                                 costs_of(exporter, record));
    }
}

static GPtrArray *event_names(const struct profile *profile)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    VEC_EACH(event, &profile->events) {
        g_autofree char *name = g_strcanon(g_strdup(event->name), G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS, '_');
        bool is_taken = g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
        g_ptr_array_add(names, is_taken ? g_strdup_printf("%s_%u", name, names->len + 1) : g_steal_pointer(&name));
    }
    return names;
}

static void write_file(struct exporter *exporter, const struct run *run, FILE *out)
{
    const struct profile *profile = exporter->profile;
    g_autoptr(GPtrArray) names = event_names(profile);
    g_autofree uint64_t *totals = g_new(uint64_t, profile->events.count);
    for (size_t event = 0; event < profile->events.count; event++)
        totals[event] = profile->events.items[event].cost.total;
    VEC(struct callgrind_object) objects = {0};
    for (uint32_t id = 0; id < profile->modules.count; id++) {
        const struct module *module = profile_module(profile, id);
        if (profile->modules.items[id].first_alike == id)
            vec_push(&objects, (struct callgrind_object){module->identity.path, module->identity.build_id});
    }
    const struct call_arcs *arcs = &profile->arcs;
    char *descriptions[4] = {0};
    char **description = descriptions;
    if (exporter->has_sampled_calls || (arcs->list.count && !arcs->has_calls))
        *description++ = CALLGRIND_UNCOUNTED_CALLS;
    if (arcs->lacks_costs)
        *description++ = CALLGRIND_NO_INCLUSIVE "the file that this was made from has none";
    if (arcs->list.count && !arcs->knows_recursion)
        *description++ = CALLGRIND_OVERLAPPING_CYCLES;
    struct callgrind_file_header header = {.pid =
                                               profile->processes.count ? (uint32_t)profile->processes.items->pid : 0,
                                           .part = 1,
                                           .command = run->facts.command ? run->facts.command : run->facts.file,
                                           descriptions,
                                           objects.items,
                                           objects.count,
                                           (const char *const *)names->pdata,
                                           totals,
                                           names->len};
    struct callgrind_writer *writer = callgrind_writer_begin(out, &header);
    write_records(exporter, writer);
    callgrind_writer_end(writer);
    vec_clear(&objects);
}

void callgrind_export(struct run *run, FILE *out)
{
    struct exporter exporter = {&run->profile, .event_count = run->profile.events.count};
    add_own_costs(&exporter);
    add_arcs(&exporter);
    add_sampled_calls(&exporter);
    write_file(&exporter, run, out);
    vec_clear(&exporter.records);
    vec_clear(&exporter.costs);
    id_map_clear(&exporter.frame_ids);
    id_map_clear(&exporter.place_ids);
    id_map_clear(&exporter.record_ids);
}
