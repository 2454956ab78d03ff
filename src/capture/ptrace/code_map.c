#include "capture/ptrace/code_map.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/order.h"
#include "capture/ptrace/task_files.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#define SHORTEST_LIFE_NS (100 * NS_PER_MS)

enum {
    LIFE_PER_READING = 200, /* routine readings take half a percent of the time at most */
    EARLY_CHECKS = 3,       /* a young process may be gone as soon as it is resumed */
    TOUCHED_LIMIT = 32,
};

/* The files that a sample's registers and stack point into. */
struct touched {
    size_t count;
    const struct code_mapping *mappings[TOUCHED_LIMIT];
};

static const struct code_mapping *find(const struct code_map *map, uint64_t address)
{
    const struct code_mapping *mappings = map->mappings.items;
    size_t rank = BISECT(i, map->mappings.count, mappings[i].end <= address);
    return rank < map->mappings.count && mappings[rank].start <= address ? &mappings[rank] : NULL;
}

static bool contains(const struct code_map *map, const struct code_mapping *wanted)
{
    const struct code_mapping *found = find(map, wanted->start);
    return found && found->start == wanted->start && found->end == wanted->end &&
           found->file_offset == wanted->file_offset && found->inode == wanted->inode &&
           found->device_major == wanted->device_major && found->device_minor == wanted->device_minor &&
           g_str_equal(found->path, wanted->path);
}

static void touch(struct touched *touched, const struct code_mapping *mapping)
{
    if (!mapping || !mapping->inode || touched->count == TOUCHED_LIMIT)
        return;
    for (size_t i = 0; i < touched->count; i++)
        if (touched->mappings[i] == mapping)
            return;
    touched->mappings[touched->count++] = mapping;
}

static struct touched find_touched(const struct code_map *map, const struct user_sample *sample)
{
    struct touched touched = {0};
    if (!map->mappings.count)
        return touched;
    touch(&touched, find(map, sample->ip));
    uint64_t lowest = map->mappings.items[0].start;
    for (size_t offset = 0; offset + 8 <= sample->stack_size; offset += 8) {
        /* Without the bits where AArch64 signs a return address. */
        uint64_t word = load_u64((const uint8_t *)sample->stack + offset) << 16 >> 16;
        if (word >= lowest)
            touch(&touched, find(map, word));
    }
    return touched;
}

static bool is_still_mapped(pid_t tid, const struct code_mapping *mapping)
{
    char link[80];
    char path[PATH_MAX];
    g_snprintf(link, sizeof link, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start, mapping->end);
    ssize_t length = readlink(link, path, sizeof path);
    return length >= 0 && (size_t)length == strlen(mapping->path) && memcmp(path, mapping->path, (size_t)length) == 0;
}

static void add_mapping(const struct code_mapping *mapping, void *context)
{
    struct code_map *map = context;
    struct code_mapping copy = *mapping;
    copy.path = g_strdup(mapping->path);
    vec_push(&map->mappings, copy);
}

static bool reread(struct code_map *map, const struct user_sample *sample, const struct touched *touched,
                   uint64_t code_kb, struct feed *feed)
{
    uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct code_map fresh = {.code_kb = code_kb, .checks = map->checks, .has_unloaded = map->has_unloaded};
    if (!proc_maps_each_code(sample->task.tid, add_mapping, &fresh))
        return true;
    uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    fresh.expires_ns = sample->time_ns + MAX(SHORTEST_LIFE_NS, cost_ns * LIFE_PER_READING);

    VEC_EACH(mapping, &fresh.mappings)
        if (!contains(map, mapping))
            feed_mapping(feed, sample->time_ns, sample->task.pid, mapping);
    VEC_EACH(mapping, &map->mappings)
        fresh.has_unloaded |= mapping->inode && !contains(&fresh, mapping);
    bool is_intact = true;
    for (size_t i = 0; i < touched->count; i++)
        is_intact &= contains(&fresh, touched->mappings[i]);

    code_map_clear(map);
    *map = fresh;
    return is_intact;
}

bool code_map_needs_stop(const struct code_map *map, uint64_t pc)
{
    return map->checks < EARLY_CHECKS || map->has_unloaded || !find(map, pc);
}

bool code_map_check(struct code_map *map, const struct user_sample *sample, bool may_have_grown, struct feed *feed)
{
    map->checks++;
    bool is_current = sample->time_ns < map->expires_ns && find(map, sample->ip);
    /* New code cannot run without a page fault. */
    if (is_current && !may_have_grown)
        return true;

    /* The total reveals a new library that is only in the middle of the stack; the links, one that replaced another. */
    struct task_status status;
    if (!task_read_status(sample->task.tid, &status))
        return true;
    is_current &= status.code_kb == map->code_kb;
    struct touched touched = find_touched(map, sample);
    for (size_t i = 0; is_current && i < touched.count; i++)
        is_current = is_still_mapped(sample->task.tid, touched.mappings[i]);
    return is_current || reread(map, sample, &touched, status.code_kb, feed);
}

void code_map_clear(struct code_map *map)
{
    VEC_EACH(mapping, &map->mappings)
        g_free((char *)mapping->path);
    vec_clear(&map->mappings);
    *map = (struct code_map){0};
}
