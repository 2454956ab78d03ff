#include "model/memory_profile.h"

enum {
    GROUP_SIZE = 128,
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

/* The tables outgrow the cache, so accesses go through each step of a look-up together, and each step asks early for
 * what the next one needs. */
struct group {
    size_t count;
    const struct access *accesses[GROUP_SIZE];
    uint32_t locations[GROUP_SIZE], objects[GROUP_SIZE], processes[GROUP_SIZE];
    pid_t threads[GROUP_SIZE];
};

static void add_to_cells(struct access_cells *cells, const struct group *group, const uint32_t *owners)
{
    uint32_t ids[GROUP_SIZE];
    for (size_t i = 0; i < group->count; i++)
        id_map_prefetch(&cells->ids, cell_key(owners[i], group->accesses[i]->kind), 0);
    for (size_t i = 0; i < group->count; i++) {
        struct access_kind kind = group->accesses[i]->kind;
        ids[i] = id_map_intern(&cells->ids, cell_key(owners[i], kind), 0, cells->list.count);
        if (ids[i] == cells->list.count)
            vec_push(&cells->list, (struct access_cell){.owner = owners[i], .kind = kind});
        __builtin_prefetch(&cells->list.items[ids[i]].samples);
        __builtin_prefetch(&cells->list.items[ids[i]].latencies.capacity);
    }
    for (size_t i = 0; i < group->count; i++) {
        const struct access *access = group->accesses[i];
        struct access_cell *cell = &cells->list.items[ids[i]];
        cell->samples++;
        cell->latency += access->latency;
        cell->issue_latency += access->issue_latency;
        cell->translation_latency += access->translation_latency;
        histogram_prefetch(&cell->latencies, access->latency);
    }
    for (size_t i = 0; i < group->count; i++)
        if (group->accesses[i]->kind.traits & TRAIT(TIMED))
            histogram_add(&cells->list.items[ids[i]].latencies, group->accesses[i]->latency);
}

static void add_to_spots(struct hot_spots *spots, const struct group *group, uint64_t spot_bytes)
{
    struct hot_spot *found[GROUP_SIZE];
    hot_spots_make_room(spots, group->count);
    for (size_t i = 0; i < group->count; i++)
        id_map_prefetch(&spots->ids, group->accesses[i]->address & -spot_bytes, group->processes[i]);
    for (size_t i = 0; i < group->count; i++) {
        found[i] =
            hot_spots_find(spots, group->accesses[i]->address & -spot_bytes, group->processes[i], group->objects[i]);
        __builtin_prefetch(&found[i]->samples);
        __builtin_prefetch(&found[i]->sharing);
    }
    for (size_t i = 0; i < group->count; i++) {
        hot_spot_count(found[i], group->accesses[i]);
        if (spot_bytes == LINE_BYTES)
            hot_line_note_user(found[i], group->accesses[i], group->threads[i], group->locations[i]);
    }
}

static void keep_those_with_data(struct group *group, const struct profile *profile, const struct sample_batch *batch)
{
    size_t kept = 0;
    for (size_t i = 0; i < group->count; i++) {
        const struct access *access = group->accesses[kept] = group->accesses[i];
        const struct profile_thread *thread = &profile->threads.items[batch->thread[access->sample]];
        group->locations[kept] = group->locations[i];
        group->objects[kept] = access->object;
        group->processes[kept] = is_kernel_data(access->address) ? NO_ID : thread->process;
        group->threads[kept] = thread->tid;
        kept += access_has_data_address(access);
    }
    group->count = kept;
}

void memory_profile_add_samples(struct memory_profile *memory, const struct profile *profile,
                                const struct sample_batch *batch)
{
    for (size_t next = 0; next < batch->accesses.count;) {
        struct group group;
        for (group.count = 0; group.count < GROUP_SIZE && next < batch->accesses.count; next++) {
            const struct access *access = group.accesses[group.count] = &batch->accesses.items[next];
            group.locations[group.count] = profile->stacks.nodes.items[batch->stack[access->sample]].label;
            group.count += access->kind.operation != OPERATION_NOT_TOLD;
        }
        add_to_cells(&memory->by_location, &group, group.locations);
        keep_those_with_data(&group, profile, batch);
        add_to_cells(&memory->by_object, &group, group.objects);
        add_to_spots(&memory->pages, &group, PAGE_BYTES);
        add_to_spots(&memory->lines, &group, LINE_BYTES);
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
