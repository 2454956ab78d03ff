#include "regions.h"

#include "blocks.h"
#include "journal.h"
#include "links.h"
#include "monitor.h"
#include "rseq.h"

#include <sys/mman.h>

#define STACK_ROOM (UINT64_C(1) << 26) /* less than the kernel leaves free below the first stack */

enum {
    MAX_REGIONS = 1 << 18,
    ROOM_REGIONS = 3 * MAX_REGIONS,
};

/* Sorted, with room on both sides, because the kernel puts each new mapping below the last. */
static struct region *room, *regions;
static size_t region_count;

static const struct region *region_at(uint64_t address)
{
    size_t index = FIRST_ENDING_AFTER(regions, region_count, address);
    return index < region_count && regions[index].start <= address ? &regions[index] : NULL;
}

const struct region *region_of_code(uint64_t address)
{
    const struct region *region = region_at(address);
    return region && region->protection & PROT_EXEC ? region : NULL;
}

/* Generated code that is not writable now soon will be, and comparing it is cheaper than translating it again. */
bool region_may_change(const struct region *region)
{
    return !region->object || region->is_shared || region->protection & PROT_WRITE;
}

static struct function_start *function_at(struct object_record *object, uint64_t address)
{
    size_t started = BISECT(i, object->function_count, object->base + object->functions[i].file_offset <= address);
    return &object->functions[MAX(started, 1) - 1];
}

struct place place_at(uint64_t address)
{
    const struct region *region = region_at(address);
    if (!region || !region->object)
        return region ? (struct place){.start = region->start, .end = region->end} : (struct place){0};
    struct object_record *object = journal_record(region->object);
    const struct function_start *function = function_at(object, address);
    bool is_last = function + 1 == object->functions + object->function_count;
    return (struct place){object->base + function->file_offset,
                          is_last ? region->end : object->base + function[1].file_offset, region->object,
                          function->flags};
}

void place_mark_resolver(uint64_t address)
{
    struct place place = place_at(address);
    if (place.flags & FUNCTION_ENTRY)
        function_at(journal_record(place.object), address)->flags |= FUNCTION_RESOLVER;
}

static void move_regions(struct region *to, const struct region *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[to < from ? i : count - 1 - i] = from[to < from ? i : count - 1 - i];
}

/* Leaves `added` places where those from `first` up to `last` were, by moving the shorter side. */
static void splice(size_t first, size_t last, size_t added)
{
    ptrdiff_t growth = (ptrdiff_t)(added - (last - first));
    if (!growth)
        return;
    if (region_count + growth > MAX_REGIONS)
        refuse_for_size();
    if (!room)
        regions = room = allocate_forever(ROOM_REGIONS * sizeof *room);
    if (regions == room || regions + region_count == room + ROOM_REGIONS) {
        move_regions(room + MAX_REGIONS, regions, region_count);
        regions = room + MAX_REGIONS;
    }
    if (first < region_count - last) {
        move_regions(regions - growth, regions, first);
        regions -= growth;
    } else {
        move_regions(regions + last + growth, regions + last, region_count - last);
    }
    region_count += growth;
}

static void insert_at(size_t index, struct region region)
{
    splice(index, index, 1);
    regions[index] = region;
}

/* Returns the index of the first region from `address` on. */
static size_t split_at(uint64_t address)
{
    size_t index = FIRST_ENDING_AFTER(regions, region_count, address);
    if (index == region_count || regions[index].start >= address)
        return index;
    insert_at(index, regions[index]);
    regions[index].end = regions[index + 1].start = address;
    return index + 1;
}

static bool has_stubs(const struct region *region)
{
    for (uint64_t next = region->start; region->object && next < region->end; next = place_at(next).end)
        if (place_at(next).flags & FUNCTION_STUBS)
            return true;
    return false;
}

static void forget_code(const struct region *region)
{
    if (!(region->protection & PROT_EXEC))
        return;
    blocks_retire(region->start, region->end);
    /* Callers anywhere in the object may have absorbed its stubs. */
    for (size_t i = 0, retires_all = has_stubs(region); retires_all && i < region_count; i++)
        if (regions[i].object == region->object && &regions[i] != region)
            blocks_retire(regions[i].start, regions[i].end);
}

void regions_unmap(uint64_t start, uint64_t end)
{
    size_t first = split_at(start);
    size_t last = split_at(end);
    bool had_object = false;
    for (size_t i = first; i < last; i++) {
        forget_code(&regions[i]);
        had_object |= regions[i].object;
    }
    sequences_forget(start, end);
    if (had_object)
        edges_forget(start, end);
    splice(first, last, 0);
}

void regions_map(struct region region, int fd, uint64_t file_offset)
{
    regions_unmap(region.start, region.end);
    if (region.protection & PROT_EXEC && fd >= 0)
        region.object = (uint32_t)monitor_ask(MESSAGE_MAP, region.start - file_offset, NULL, fd, NULL);
    if (region.protection & PROT_EXEC || region.is_shared)
        insert_at(split_at(region.start), region);
}

void regions_protect(uint64_t start, uint64_t end, int protection)
{
    if (protection & PROT_GROWSDOWN)
        start -= MIN(start, STACK_ROOM);
    size_t index = split_at(start);
    split_at(end);
    for (uint64_t next = start; next < end; index++) {
        if (index == region_count || regions[index].start > next) {
            uint64_t gap_end = index == region_count ? end : MIN(end, regions[index].start);
            if (protection & PROT_EXEC)
                insert_at(index, (struct region){.start = next, .end = gap_end, .protection = protection});
            else
                index--;
            next = gap_end;
            continue;
        }
        struct region *region = &regions[index];
        if (!(protection & PROT_EXEC) || (protection & PROT_WRITE && !region_may_change(region)))
            forget_code(region);
        region->protection = protection;
        next = region->end;
    }
}

void regions_move(uint64_t from, uint64_t old_size, uint64_t to, uint64_t new_size)
{
    const struct region *old = region_at(from);
    struct region moved = old ? *old : (struct region){0};
    if (old_size)
        regions_unmap(from, from + old_size);
    moved.object = to == from ? moved.object : 0;
    moved.start = to;
    moved.end = to + new_size;
    regions_map(moved, -1, 0);
}

void regions_discard(uint64_t start, uint64_t end)
{
    for (size_t i = FIRST_ENDING_AFTER(regions, region_count, start); i < region_count && regions[i].start < end; i++) {
        struct region part = regions[i];
        part.start = MAX(start, part.start);
        part.end = MIN(end, part.end);
        if (!region_may_change(&part))
            forget_code(&part);
    }
}

void regions_detach(uint64_t start)
{
    const struct region *region = region_at(start);
    if (region)
        regions_unmap(start, region->end);
}
