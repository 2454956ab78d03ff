/* Which functions of the two sides are one, where their names alone do not say. */
#include "analysis/diff/comparison.h"
#include "analysis/diff/names.h"

enum {
    BOTH_SIDES = 1 << BEFORE | 1 << AFTER
};

static bool is_function(const struct comparison *comparison, const struct entry *entry)
{
    return measure_is_of_functions(&comparison->measures.items[entry->measure]);
}

/* A file that only one side names may have been renamed, so it takes two that both name. */
static void find_namesakes(const struct comparison *comparison, struct id_map *namesakes)
{
    struct id_map before = {0};
    struct id_map first_files = {0};
    EACH_ENTRY(entry, comparison, BEFORE)
        if (entry->file)
            id_map_intern(&before, entry->name, entry->file, 0);
    EACH_ENTRY(entry, comparison, AFTER) {
        if (!entry->file || id_map_get(&before, entry->name, entry->file) == NO_ID)
            continue;
        uint32_t first = id_map_intern(&first_files, entry->name, entry->module, entry->file);
        if (first != entry->file) {
            id_map_intern(namesakes, entry->name, first, 0);
            id_map_intern(namesakes, entry->name, entry->file, 0);
        }
    }
    id_map_clear(&first_files);
    id_map_clear(&before);
}

static bool has_signature(const char *name)
{
    const char *end = strrchr(name, ')');
    return g_str_has_prefix(name, "_Z") || (end && !strpbrk(end, ":."));
}

/* Only if one side has no parameters at all: else a function and its overload would be taken for one. */
static void find_short_names(struct comparison *comparison, struct id_map *short_names)
{
    struct string_pool *names = &comparison->names;
    size_t count = names->strings.count;
    g_autofree uint8_t *sides_with = g_new0(uint8_t, count);
    EACH_SIDE(side) {
        EACH_ENTRY(entry, comparison, side) {
            sides_with[entry->name] |= is_function(comparison, entry) << side;
            if (entry->host)
                sides_with[entry->host - 1] |= 1 << side;
        }
    }
    uint8_t with_signatures = 0;
    for (uint32_t name = 0; name < count; name++)
        with_signatures |= sides_with[name] && has_signature(string_pool_text(names, name)) ? sides_with[name] : 0;
    for (uint32_t name = 0; name < count && with_signatures != BOTH_SIDES; name++) {
        g_autofree char *text = sides_with[name] ? name_without_signature(string_pool_text(names, name)) : NULL;
        uint32_t short_name = string_pool_id(names, text);
        if (short_name < count && sides_with[short_name] & ~with_signatures)
            id_map_intern(short_names, name, 0, short_name);
    }
}

struct kinship kinship_of(struct comparison *comparison)
{
    struct kinship kinship = {0};
    find_namesakes(comparison, &kinship.namesakes);
    find_short_names(comparison, &kinship.short_names);
    return kinship;
}

void kinship_clear(struct kinship *kinship)
{
    id_map_clear(&kinship->namesakes);
    id_map_clear(&kinship->short_names);
}
