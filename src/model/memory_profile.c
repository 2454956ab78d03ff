#include "model/memory_profile.h"

enum {
    LOOK_AHEAD = 16,
    MAX_PLACED_MAPPINGS = 1 << 16, /* an allocator can make them without end; further ones go by name alone */
};

uint32_t memory_profile_object_id(struct memory_profile *memory, struct data_object object)
{
    uint32_t name = string_pool_id(&memory->names, object.name);
    uint32_t module = string_pool_id(&memory->names, object.module);
    if (!object.module && memory->objects.count >= MAX_PLACED_MAPPINGS &&
        id_map_get(&memory->object_ids, object.start, name) == NO_ID)
        object.start = object.size = 0;
    uint64_t key = object.start + ((uint64_t)(module + 1) << 40);
    uint32_t id = id_map_intern(&memory->object_ids, key, name, memory->objects.count);
    if (id == memory->objects.count)
        vec_push(&memory->objects, (struct data_object){string_pool_text(&memory->names, name),
                                                        string_pool_text(&memory->names, module), object.start, 0});
    memory->objects.items[id].size = MAX(memory->objects.items[id].size, object.size);
    return id;
}

static inline uint64_t cell_key(uint32_t owner, struct access_kind kind)
{
    return id_pair((uint32_t)kind.traits << 16 | (uint32_t)kind.level << 8 | kind.operation, owner);
}

static inline void add_to_cell(struct access_cells *cells, uint32_t owner, const struct access *access)
{
    uint32_t id = id_map_intern(&cells->ids, cell_key(owner, access->kind), 0, cells->list.count);
    if (id == cells->list.count)
        vec_push(&cells->list, (struct access_cell){.owner = owner, .kind = access->kind});
    struct access_cell *cell = &cells->list.items[id];
    cell->samples++;
    cell->latency += access->latency;
    cell->issue_latency += access->issue_latency;
    cell->translation_latency += access->translation_latency;
    if (access->kind.traits & TRAIT(TIMED))
        histogram_add(&cell->latencies, access->latency);
}

static inline uint32_t location_of(const struct profile *profile, const struct sample_batch *batch,
                                   const struct access *access)
{
    return profile->stacks.nodes.items[batch->stack[access->sample]].label;
}

static inline const struct profile_thread *thread_of(const struct profile *profile, const struct sample_batch *batch,
                                                     const struct access *access)
{
    return &profile->threads.items[batch->thread[access->sample]];
}

static inline uint32_t owning_process(const struct profile *profile, const struct sample_batch *batch,
                                      const struct access *access)
{
    return is_kernel_data(access->address) ? NO_ID : thread_of(profile, batch, access)->process;
}

void memory_profile_add_samples(struct memory_profile *memory, const struct profile *profile,
                                const struct sample_batch *batch)
{
    const uint64_t page_mask = ~(uint64_t)(PAGE_BYTES - 1);
    const uint64_t line_mask = ~(uint64_t)(LINE_BYTES - 1);
    const struct access *accesses = batch->accesses.items;
    for (size_t i = 0; i < batch->accesses.count; i++) {
        if (i + LOOK_AHEAD < batch->accesses.count) {
            const struct access *coming = &accesses[i + LOOK_AHEAD];
            uint32_t process = owning_process(profile, batch, coming);
            id_map_prefetch(&memory->by_location.ids, cell_key(location_of(profile, batch, coming), coming->kind), 0);
            id_map_prefetch(&memory->pages.ids, coming->address & page_mask, process);
            id_map_prefetch(&memory->lines.ids, coming->address & line_mask, process);
        }
        const struct access *access = &accesses[i];
        if (access->kind.operation == OPERATION_NOT_TOLD)
            continue;
        uint32_t location = location_of(profile, batch, access);
        add_to_cell(&memory->by_location, location, access);
        if (!access_has_data_address(access))
            continue;
        uint32_t process = owning_process(profile, batch, access);
        add_to_cell(&memory->by_object, access->object, access);
        hot_spots_add(&memory->pages, access->address & page_mask, process, access);
        hot_line_note_user(hot_spots_add(&memory->lines, access->address & line_mask, process, access), access,
                           thread_of(profile, batch, access)->tid, location);
    }
}

static void clear_cells(struct access_cells *cells)
{
    VEC_EACH(cell, &cells->list)
        histogram_clear(&cell->latencies);
    vec_clear(&cells->list);
    id_map_clear(&cells->ids);
}

void memory_profile_clear(struct memory_profile *memory)
{
    clear_cells(&memory->by_location);
    clear_cells(&memory->by_object);
    hot_spots_clear(&memory->pages);
    hot_spots_clear(&memory->lines);
    vec_clear(&memory->objects);
    id_map_clear(&memory->object_ids);
    string_pool_clear(&memory->names);
}
