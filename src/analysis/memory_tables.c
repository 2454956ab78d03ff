#include "analysis/memory_tables.h"

#include "analysis/access_totals.h"
#include "base/radix_sort.h"
#include "base/text.h"
#include "model/machine_code.h"
#include "symbols/demangle.h"

#include <inttypes.h>

// clang-format off
#define LATENCY_COLUMNS \
    {"mean_latency", "Mean", COLUMN_PLAIN}, {"p50_latency", "p50", COLUMN_PLAIN}, {"p99_latency", "p99", COLUMN_PLAIN}
#define ACCESS_COLUMNS \
    {"latency_share", "Latency", COLUMN_PLAIN}, {"samples", "Samples", COLUMN_PLAIN}, \
    {"loads", NULL, COLUMN_PLAIN}, {"stores", NULL, COLUMN_PLAIN}, {"total_latency", NULL, COLUMN_PLAIN}, \
    {"mean_latency", "Mean", COLUMN_PLAIN}, {"p50_latency", NULL, COLUMN_PLAIN}, {"p99_latency", "p99", COLUMN_PLAIN}, \
    {"mean_issue_latency", NULL, COLUMN_PLAIN}, {"mean_translation_latency", NULL, COLUMN_PLAIN}, \
    {"l1_misses", "L1 miss", COLUMN_PLAIN}, {"llc_misses", "LLC miss", COLUMN_PLAIN}, \
    {"tlb_misses", "TLB miss", COLUMN_PLAIN}, {"snoops", NULL, COLUMN_PLAIN}, {"hitm", NULL, COLUMN_PLAIN}, \
    {"remote", NULL, COLUMN_PLAIN}, {"level", NULL, COLUMN_PLAIN}
// clang-format on

#define LATENCY_CELLS(totals)                                                                          \
    mean_latency((totals)->latency, (totals)->by_trait[ACCESS_TIMED]), totals_percentile(totals, 0.5), \
        totals_percentile(totals, 0.99)
#define TRAFFIC_CELLS(totals)                                      \
    totals_trait(totals, ACCESS_SNOOPED, ACCESS_SNOOP_KNOWN),      \
        totals_trait(totals, ACCESS_MODIFIED, ACCESS_SNOOP_KNOWN), \
        totals_trait(totals, ACCESS_REMOTE, ACCESS_LLC_KNOWN)
#define ACCESS_CELLS(totals, all)                                                                                    \
    latency_share(totals, all), COUNT_VALUE((totals)->samples), COUNT_VALUE((totals)->by_operation[OPERATION_LOAD]), \
        COUNT_VALUE((totals)->by_operation[OPERATION_STORE]), total_latency(totals), LATENCY_CELLS(totals),          \
        mean_latency((totals)->issue_latency, (totals)->by_trait[ACCESS_STAGES_TIMED]),                              \
        mean_latency((totals)->translation_latency, (totals)->by_trait[ACCESS_STAGES_TIMED]),                        \
        totals_trait(totals, ACCESS_L1_MISS, ACCESS_L1_KNOWN),                                                       \
        totals_trait(totals, ACCESS_LLC_MISS, ACCESS_LLC_KNOWN),                                                     \
        totals_trait(totals, ACCESS_TLB_MISS, ACCESS_TLB_KNOWN), TRAFFIC_CELLS(totals),                              \
        text_value(costliest_level(totals) ? level_names[costliest_level(totals)] : NULL)

static struct value total_latency(const struct access_totals *totals)
{
    return totals->by_trait[ACCESS_TIMED] ? COUNT_VALUE(totals->latency) : NULL_VALUE;
}

static struct value latency_share(const struct access_totals *totals, const struct access_totals *all)
{
    return totals->by_trait[ACCESS_TIMED] ? share_value(totals->latency, all->latency) : NULL_VALUE;
}

static void fill_levels(struct view *view, struct table *table)
{
    const struct memory_profile *memory = &view->run->memory;
    struct access_totals all = totals_of_memory_accesses(memory);
    g_auto(access_groups) groups = access_groups_make(&memory->by_location, view->profile, group_by_level);
    uint64_t samples[OPERATION_COUNT] = {0};
    VEC_EACH(group, &groups.list) {
        samples[group->key.major] += group->samples;
        group->order = group->key.major * LEVEL_COUNT + group->key.minor;
    }
    vec_sort_by_key(&groups.list);
    VEC_EACH(group, &groups.list) {
        g_auto(access_totals) totals = access_group_totals(&groups, group);
        bool has_level = operation_touches_memory(group->key.major);
        table_add_row(table, text_value(operation_names[group->key.major]),
                      text_value(has_level ? level_names[group->key.minor] : NULL), COUNT_VALUE(totals.samples),
                      share_value(totals.samples, samples[group->key.major]),
                      has_level ? latency_share(&totals, &all) : NULL_VALUE, total_latency(&totals),
                      LATENCY_CELLS(&totals), totals_trait(&totals, ACCESS_TLB_MISS, ACCESS_TLB_KNOWN),
                      TRAFFIC_CELLS(&totals));
    }
}

const struct table_kind memory_levels_table = {"memory_levels",
                                               "Where the data was found; latency in cycles",
                                               (const struct column[]){{"operation", "Op", COLUMN_PLAIN},
                                                                       {"level", "Level", COLUMN_PLAIN},
                                                                       {"samples", "Samples", COLUMN_PLAIN},
                                                                       {"share", "Share", COLUMN_PLAIN},
                                                                       {"latency_share", "Latency", COLUMN_BAR},
                                                                       {"total_latency", NULL, COLUMN_PLAIN},
                                                                       LATENCY_COLUMNS,
                                                                       {"tlb_misses", NULL, COLUMN_PLAIN},
                                                                       {"snoops", NULL, COLUMN_PLAIN},
                                                                       {"hitm", NULL, COLUMN_PLAIN},
                                                                       {"remote", NULL, COLUMN_PLAIN},
                                                                       {0}},
                                               fill_levels,
                                               run_has_accesses,
                                               .is_for_whole_run = true};

static void add_cache_row(struct table *table, enum operation operation, const char *cache, uint64_t hits,
                          uint64_t misses)
{
    if (hits + misses)
        table_add_row(table, text_value(operation_names[operation]), text_value(cache), COUNT_VALUE(hits + misses),
                      COUNT_VALUE(hits), COUNT_VALUE(misses), share_value(misses, hits + misses));
}

static void add_cache_rows(struct table *table, const struct memory_profile *memory, enum operation operation)
{
    struct access_totals totals = {0};
    VEC_EACH(cell, &memory->by_location.list)
        if (cell->kind.operation == operation)
            access_totals_count(&totals, cell);
    const uint64_t *traits = totals.by_trait;
    const uint64_t *levels = totals.by_level;
    add_cache_row(table, operation, "L1", traits[ACCESS_L1_KNOWN] - traits[ACCESS_L1_MISS], traits[ACCESS_L1_MISS]);
    uint64_t beyond_l2 = 0;
    for (enum level level = LEVEL_L2_MISS; level < LEVEL_IO; level++)
        beyond_l2 += levels[level];
    /* Hardware that tells only of L1 misses hides the L2's hits among them. */
    if (!levels[LEVEL_L1_MISS])
        add_cache_row(table, operation, "L2", levels[LEVEL_L2], beyond_l2);
    add_cache_row(table, operation, "LLC", levels[LEVEL_L3] + levels[LEVEL_PEER_CACHE], traits[ACCESS_LLC_MISS]);
    add_cache_row(table, operation, "TLB", traits[ACCESS_TLB_KNOWN] - traits[ACCESS_TLB_MISS], traits[ACCESS_TLB_MISS]);
}

static void fill_caches(struct view *view, struct table *table)
{
    add_cache_rows(table, &view->run->memory, OPERATION_LOAD);
    add_cache_rows(table, &view->run->memory, OPERATION_STORE);
}

const struct table_kind memory_caches_table = {"memory_caches",
                                               "Hits and misses",
                                               (const struct column[]){{"operation", "Op", COLUMN_PLAIN},
                                                                       {"cache", "Cache", COLUMN_PLAIN},
                                                                       {"accesses", "Accesses", COLUMN_PLAIN},
                                                                       {"hits", "Hits", COLUMN_PLAIN},
                                                                       {"misses", "Misses", COLUMN_PLAIN},
                                                                       {"miss_share", "Miss rate", COLUMN_PLAIN},
                                                                       {0}},
                                               fill_caches,
                                               run_has_accesses,
                                               .is_for_whole_run = true};

typedef void row_adder(struct view *view, struct table *table, const struct access_group *group,
                       const struct access_totals *totals, const struct access_totals *all);

static void fill_ranked(struct view *view, struct table *table, const struct access_cells *cells, grouping *key_of,
                        row_adder *add_row)
{
    struct access_totals all = totals_of_memory_accesses(&view->run->memory);
    g_auto(access_groups) groups = access_groups_make(cells, view->profile, key_of);
    VEC_EACH(group, &groups.list) {
        struct value share =
            all.latency ? share_value(group->latency, all.latency) : share_value(group->samples, all.samples);
        if (share.real < view->options->least_share || !view_has_room(view, table))
            continue;
        g_auto(access_totals) totals = access_group_totals(&groups, group);
        add_row(view, table, group, &totals, &all);
    }
}

static bool group_by_function(const struct profile *profile, const struct access_cell *cell, struct group_key *key)
{
    *key = (struct group_key){.minor = location_frames(profile, &profile->locations.items[cell->owner])->function};
    return operation_touches_memory(cell->kind.operation);
}

static void add_function_row(struct view *view, struct table *table, const struct access_group *group,
                             const struct access_totals *totals, const struct access_totals *all)
{
    uint32_t function = group->key.minor;
    table_add_row(table, ACCESS_CELLS(totals, all), view_function(view, function),
                  FLAG_VALUE(view->profile->functions.items[function].is_inlined), view_module_of(view, function));
}

static void fill_functions(struct view *view, struct table *table)
{
    fill_ranked(view, table, &view->run->memory.by_location, group_by_function, add_function_row);
    /* The row is wide, so text gives the module only where there is nothing else to go by. */
    for (size_t row = 0; row < table_row_count(table); row++)
        if (strcmp(table_row(table, row)[table->column_count - 3].text, "[unknown]") == 0)
            return;
    table_hide_column(table, "module");
}

const struct table_kind memory_functions_table = {"memory_functions",
                                                  "Loads and stores by function",
                                                  (const struct column[]){ACCESS_COLUMNS,
                                                                          {"function", "Function", COLUMN_NAME},
                                                                          {"inlined", NULL, COLUMN_INLINED},
                                                                          {"module", "Module", COLUMN_PATH},
                                                                          {0}},
                                                  fill_functions,
                                                  run_has_accesses,
                                                  .is_for_whole_run = true};

/* The function that the instruction is part of, whatever was inlined there. */
const char *instruction_name(struct view *view, uint32_t location_id)
{
    struct profile *profile = view->profile;
    const struct location *location = &profile->locations.items[location_id];
    uint32_t function = location_outer_function(profile, location);
    if (!profile->functions.items[function].is_named)
        return document_text(view->document, "%s+0x%" PRIx64, profile_module(profile, location->module)->name,
                             location_shown_address(profile, location));
    g_autofree char *name = text_shorten_name(profile_function_name(profile, function), 48);
    return document_text(view->document, "%s+0x%" PRIx64, name, location->address - location->function_start);
}

const char *instruction_source(struct view *view, uint32_t location)
{
    const struct frame *frame = location_frames(view->profile, &view->profile->locations.items[location]);
    const char *file = string_pool_text(&view->profile->strings, frame->file);
    return file && frame->line ? document_text(view->document, "%s:%u", file, frame->line) : NULL;
}

// clang-format off
#define INSTRUCTION_COLUMNS \
    {"instruction", "Instruction", COLUMN_PATH}, {"address", NULL, COLUMN_PLAIN}, {"function", NULL, COLUMN_PLAIN}, \
    {"offset", NULL, COLUMN_PLAIN}, {"module", NULL, COLUMN_PATH}, {"file", NULL, COLUMN_PATH}, \
    {"line", NULL, COLUMN_PLAIN}
// clang-format on
#define INSTRUCTION_CELLS(cells) \
    (cells).name, (cells).address, (cells).function, (cells).offset, (cells).module, (cells).file, (cells).line

struct instruction_cells {
    struct value name, address, function, offset, module, file, line;
};

static struct instruction_cells describe_instruction(struct view *view, uint32_t location_id)
{
    const struct profile *profile = view->profile;
    const struct location *location = &profile->locations.items[location_id];
    const struct frame *frame = location_frames(profile, location);
    uint32_t function = location_outer_function(profile, location);
    bool has_bounds = profile->functions.items[function].has_bounds;
    return (struct instruction_cells){text_value(instruction_name(view, location_id)),
                                      ADDRESS_VALUE(location_shown_address(profile, location)),
                                      view_function(view, function),
                                      has_bounds ? ADDRESS_VALUE(location->address - location->function_start)
                                                 : NULL_VALUE,
                                      view_module_of(view, function),
                                      text_value(string_pool_text(&profile->strings, frame->file)),
                                      frame->line ? INTEGER_VALUE(frame->line) : NULL_VALUE};
}

static void add_instruction_row(struct view *view, struct table *table, const struct access_group *group,
                                const struct access_totals *totals, const struct access_totals *all)
{
    struct instruction_cells place = describe_instruction(view, group->owner);
    table_add_row(table, ACCESS_CELLS(totals, all), INSTRUCTION_CELLS(place));
}

static void fill_instructions(struct view *view, struct table *table)
{
    fill_ranked(view, table, &view->run->memory.by_location, group_by_instruction, add_instruction_row);
}

const struct table_kind memory_instructions_table = {"memory_instructions",
                                                     "Loads and stores by instruction",
                                                     (const struct column[]){ACCESS_COLUMNS, INSTRUCTION_COLUMNS, {0}},
                                                     fill_instructions,
                                                     run_has_accesses,
                                                     .is_for_whole_run = true};

static bool group_by_branch(const struct profile *profile, const struct access_cell *cell, struct group_key *key)
{
    group_by_instruction(profile, cell, key);
    return cell->kind.operation == OPERATION_BRANCH;
}

static void fill_branches(struct view *view, struct table *table)
{
    const struct access_cells *cells = &view->run->memory.by_location;
    g_auto(access_groups) groups = access_groups_make(cells, view->profile, group_by_branch);
    VEC_EACH(group, &groups.list) {
        g_auto(access_totals) totals = access_group_totals(&groups, group);
        group->order = ~totals.by_trait[ACCESS_MISPREDICTED];
    }
    vec_sort_by_key(&groups.list);
    VEC_EACH(group, &groups.list) {
        if (!view_has_room(view, table))
            continue;
        g_auto(access_totals) totals = access_group_totals(&groups, group);
        uint64_t mispredicted = totals.by_trait[ACCESS_MISPREDICTED];
        struct instruction_cells place = describe_instruction(view, group->owner);
        table_add_row(table, COUNT_VALUE(totals.samples), COUNT_VALUE(mispredicted),
                      share_value(mispredicted, totals.samples),
                      share_value(totals.samples - totals.by_trait[ACCESS_NOT_TAKEN], totals.samples),
                      LATENCY_CELLS(&totals), INSTRUCTION_CELLS(place));
    }
}

const struct table_kind memory_branches_table = {"memory_branches",
                                                 "Sampled branches",
                                                 (const struct column[]){{"samples", "Samples", COLUMN_PLAIN},
                                                                         {"mispredicted", "Mispredicted", COLUMN_PLAIN},
                                                                         {"mispredicted_share", "Rate", COLUMN_PLAIN},
                                                                         {"taken_share", "Taken", COLUMN_PLAIN},
                                                                         LATENCY_COLUMNS,
                                                                         INSTRUCTION_COLUMNS,
                                                                         {0}},
                                                 fill_branches,
                                                 run_has_accesses,
                                                 .is_for_whole_run = true};

const char *data_object_name(struct view *view, uint32_t id)
{
    const struct data_object *object = &view->run->memory.objects.items[id];
    if (!object->module && object->start)
        return document_text(view->document, "[anon 0x%" PRIx64 "]", object->start);
    g_autofree char *plain = object->module && !view->profile->keeps_mangled_names ? demangle(object->name) : NULL;
    return plain ? document_text(view->document, "%s", plain) : object->name;
}

static bool group_by_object(G_GNUC_UNUSED const struct profile *profile, const struct access_cell *cell,
                            struct group_key *key)
{
    *key = (struct group_key){.minor = cell->owner};
    return true;
}

static void add_object_row(struct view *view, struct table *table, const struct access_group *group,
                           const struct access_totals *totals, const struct access_totals *all)
{
    const struct data_object *object = &view->run->memory.objects.items[group->owner];
    table_add_row(table, ACCESS_CELLS(totals, all), text_value(data_object_name(view, group->owner)),
                  text_value(object->module ? "variable" : "mapping"), text_value(object->module),
                  object->start ? ADDRESS_VALUE(object->start) : NULL_VALUE,
                  object->size ? COUNT_VALUE(object->size) : NULL_VALUE);
}

static void fill_data(struct view *view, struct table *table)
{
    fill_ranked(view, table, &view->run->memory.by_object, group_by_object, add_object_row);
}

const struct table_kind memory_data_table = {"memory_data",
                                             "Loads and stores by variable or mapping",
                                             (const struct column[]){ACCESS_COLUMNS,
                                                                     {"data", "Data", COLUMN_NAME},
                                                                     {"kind", NULL, COLUMN_PLAIN},
                                                                     {"module", NULL, COLUMN_PATH},
                                                                     {"address", NULL, COLUMN_PLAIN},
                                                                     {"size", NULL, COLUMN_PLAIN},
                                                                     {0}},
                                             fill_data,
                                             run_has_accesses,
                                             .is_for_whole_run = true};
