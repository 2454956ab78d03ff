#include "analysis/deep/loop_counts.h"

static enum simulated_count count_named(const char *event)
{
    static const char *const names[SIMULATED_COUNT][3] = {
        {"Ir"}, {"Dr", "Dw"}, {"D1mr", "D1mw"}, {"DLmr", "DLmw"}, {"Bcm", "Bim"}};
    enum simulated_count count = 0;
    while (count < SIMULATED_COUNT && !g_strv_contains(names[count], event))
        count++;
    return count;
}

static bool is_same_binary(const struct module *a, const struct module *b)
{
    return a->identity.build_id.size && b->identity.build_id.size
               ? build_id_equal(&a->identity.build_id, &b->identity.build_id)
               : g_str_equal(a->name, b->name);
}

static uint32_t instruction_at(const struct routine *routine, const struct module *module, uint64_t shown_address)
{
    if (shown_address - routine->code.address >= g_bytes_get_size(routine->code.bytes) ||
        !is_same_binary(module, routine->module))
        return NO_ID;
    return instruction_index_at(routine->instructions.items, routine->instructions.count, shown_address);
}

struct simulated_instruction *simulated_instructions_of(const struct inquiry *inquiry, const struct routine *routine)
{
    struct simulated_instruction *simulated = g_new0(struct simulated_instruction, routine->instructions.count);
    if (!inquiry->passes[PASS_SIMULATED])
        return simulated;
    const struct profile *profile = inquiry->passes[PASS_SIMULATED]->profile;
    VEC_EACH(cost, &profile->costs) {
        const struct location *location = stack_leaf(profile, cost->stack);
        uint32_t i = instruction_at(routine, profile_module(profile, location->module), location->address);
        enum simulated_count count =
            i == NO_ID ? SIMULATED_COUNT : count_named(profile->events.items[cost->event].name);
        if (count == SIMULATED_COUNT)
            continue;
        simulated[i].counts[count] += (double)cost->cost.total;
        simulated[i].frame = location_frames(profile, location);
    }
    return simulated;
}

uint32_t stretch_instruction_at(const struct stretch *stretch, const struct profile *profile, uint32_t location)
{
    const struct routine *routine = stretch->region.routine;
    const struct location *at = &profile->locations.items[location];
    uint32_t i = instruction_at(routine, profile_module(profile, at->module),
                                at->address - routine->start + routine->code.address);
    return i != NO_ID && stretch_has(stretch, i) ? i : NO_ID;
}

struct sampled_count sampled_count_of(const struct view *pass, const struct stretch *stretch, enum event_role role)
{
    struct sampled_count count = {.hottest = stretch->region.first};
    const struct profile *profile = pass ? pass->profile : &(struct profile){0};
    g_autofree uint64_t *totals = g_new0(uint64_t, stretch->region.routine->instructions.count);
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (event_role(profile->events.items[event].name) != role || !profile->events.items[event].cost.samples)
            continue;
        count.event = profile->events.items[event].name;
        VEC_EACH(cost, &profile->costs) {
            uint32_t location = profile->stacks.nodes.items[cost->stack].label;
            uint32_t i = cost->event == event ? stretch_instruction_at(stretch, profile, location) : NO_ID;
            if (i == NO_ID)
                continue;
            cost_add(&count.cost, cost->cost);
            totals[i] += cost->cost.total;
            count.hottest = totals[i] > totals[count.hottest] ? i : count.hottest;
        }
    }
    return count;
}
