#include "analysis/call_sites.h"

#include "base/text.h"

static const double TRIFLING_SHARE = 0.005;

struct gathering {
    struct call_sites *sites;
    const struct view *view;
    uint32_t *owners;       /* for each location, the chosen function that it is in, or NO_ID */
    uint32_t *callee_nodes; /* for each node, the nearest at or above it that chosen code has called, or NO_ID */
    size_t *counted;        /* for each owner, the last cost that it has had, plus one */
    struct id_map ids;
};

static uint32_t owner_of(const struct view *view, const struct location *location)
{
    const struct code_choice *choice = &view->choice;
    if (choice->functions)
        return view_chosen_frames(view, location) ? 0 : NO_ID;
    const struct frame *frames = location_frames(view->profile, location);
    if (view_chosen_frames(view, location))
        return frames->function;
    for (size_t i = 1; i < location->frame_count && choice->file != NO_ID; i++)
        if (frames[i].file == choice->file)
            return frames[i].function;
    return NO_ID;
}

static void find_callee_nodes(struct gathering *gathering)
{
    const struct profile *profile = gathering->view->profile;
    const struct path_node *nodes = profile->stacks.nodes.items;
    for (size_t id = 0; id < profile->locations.count; id++)
        gathering->owners[id] = owner_of(gathering->view, &profile->locations.items[id]);
    for (uint32_t node = 0; node < profile->stacks.nodes.count; node++) {
        uint32_t parent = nodes[node].parent;
        gathering->callee_nodes[node] = node < ROOT_COUNT || parent < ROOT_COUNT ? NO_ID
                                        : gathering->owners[nodes[parent].label] != NO_ID
                                            ? node
                                            : gathering->callee_nodes[parent];
    }
}

static void add_call(struct gathering *gathering, uint32_t callee_node, uint32_t event, struct cost cost)
{
    const struct profile *profile = gathering->view->profile;
    struct call_sites *sites = gathering->sites;
    uint32_t stack = profile->stacks.nodes.items[callee_node].parent;
    uint32_t location = profile->stacks.nodes.items[stack].label;
    uint32_t callee = location_outer_function(profile, stack_leaf(profile, callee_node));
    uint32_t id = id_map_intern(&gathering->ids, location, callee, sites->list.count);
    if (id == sites->list.count)
        vec_push(&sites->list, (struct call_site){location, callee, stack, g_new0(struct cost, profile->events.count)});
    if (!sites->totals)
        sites->totals = g_new0(struct cost, profile->events.count);
    cost_add(&sites->list.items[id].costs[event], cost);
    cost_add(&sites->totals[event], cost);
}

static void add_calls_of(struct gathering *gathering, size_t index)
{
    const struct view *view = gathering->view;
    const struct path_node *nodes = view->profile->stacks.nodes.items;
    __auto_type cost = &view->profile->costs.items[index];
    uint32_t owner = gathering->owners[nodes[cost->stack].label];
    if (owner != NO_ID)
        gathering->counted[owner] = index + 1;
    for (uint32_t node = gathering->callee_nodes[cost->stack];
         node != NO_ID && (owner == NO_ID || !view->choice.functions);
         node = gathering->callee_nodes[nodes[node].parent]) {
        owner = gathering->owners[nodes[nodes[node].parent].label];
        if (gathering->counted[owner] != index + 1)
            add_call(gathering, node, cost->event, cost->cost);
        gathering->counted[owner] = index + 1;
    }
}

void call_sites_gather(struct call_sites *sites, const struct view *view)
{
    const struct profile *profile = view->profile;
    bool has_stacks = false;
    VEC_EACH(event, &profile->events)
        has_stacks |= event->has_stacks && !event->is_exact;
    if (!has_stacks || view->options->hides_inclusive)
        return;
    g_autofree uint32_t *owners = g_new0(uint32_t, profile->locations.count);
    g_autofree uint32_t *callee_nodes = g_new0(uint32_t, profile->stacks.nodes.count);
    g_autofree size_t *counted = g_new0(size_t, profile->functions.count);
    struct gathering gathering = {sites, view, owners, callee_nodes, .counted = counted};
    find_callee_nodes(&gathering);
    for (size_t i = 0; i < profile->costs.count; i++)
        add_calls_of(&gathering, i);
    id_map_clear(&gathering.ids);
}

void call_sites_clear(struct call_sites *sites)
{
    VEC_EACH(site, &sites->list)
        g_free(site->costs);
    vec_clear(&sites->list);
    g_clear_pointer(&sites->totals, g_free);
}

GPtrArray *call_sites_routines(const struct call_sites *sites, const struct view *view)
{
    g_autofree struct stack_cost *stacks = g_new(struct stack_cost, sites->list.count);
    for (size_t i = 0; i < sites->list.count; i++)
        stacks[i] = (struct stack_cost){view->event_id, .stack = sites->list.items[i].stack};
    return routines_of_costs(view, stacks, sites->list.count, NULL);
}

bool routine_holds_location(const struct view *view, const struct routine *routine, uint32_t location)
{
    const struct profile *profile = view->profile;
    const struct location *own = &profile->locations.items[routine->hits.items->location];
    const struct location *other = &profile->locations.items[location];
    return location_outer_function(profile, other) == routine->function &&
           (routine->module->kind == MODULE_KERNEL || other->function_start == own->function_start);
}

static int compare_notes(const void *left, const void *right, void *listing)
{
    const struct call_note *a = left;
    const struct call_note *b = right;
    int order = COMPARE(listing_heat(listing, b->costs), listing_heat(listing, a->costs));
    return order ? order : COMPARE(a->callee, b->callee);
}

/* An interrupt or a fault enters the kernel from any instruction. */
static const char *describe_call(const struct view *view, uint32_t callee, const struct module *caller)
{
    uint32_t module = view->profile->functions.items[callee].module;
    bool enters_kernel = module != NO_ID && profile_module(view->profile, module)->kind == MODULE_KERNEL &&
                         caller->kind != MODULE_KERNEL;
    g_autofree char *name = text_shorten_name(profile_function_name(view->profile, callee), 60);
    return document_text(view->document, "%s %s", enters_kernel ? "in the kernel, from" : "calls to", name);
}

void listing_add_calls(struct listing *listing, call_notes *notes, const struct module *caller, uint32_t loop_depth,
                       bool is_whole)
{
    const struct view *view = listing->view;
    vec_sort_with(notes, compare_notes, listing);
    size_t told = 0;
    for (; told < notes->count; told++) {
        const struct call_note *note = &notes->items[told];
        if (!is_whole && told + 1 < notes->count && listing_heat(listing, note->costs) < TRIFLING_SHARE)
            break;
        listing_add(listing, &(struct listing_row){ROW_NOTE, note->costs, loop_depth,
                                                   .text = describe_call(view, note->callee, caller),
                                                   .callee = view_function(view, note->callee)});
    }
    if (told < notes->count) {
        g_autofree struct cost *rest = g_new0(struct cost, view->profile->events.count);
        for (size_t i = told; i < notes->count; i++)
            costs_add(view, rest, notes->items[i].costs);
        const char *text = document_text(view->document, "calls to %s %sfunctions",
                                         text_with_commas(notes->count - told).text, told ? "other " : "");
        listing_add(listing, &(struct listing_row){ROW_NOTE, rest, loop_depth, .text = text});
    }
    notes->count = 0;
}
