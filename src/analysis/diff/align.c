#include "analysis/diff/align.h"

enum {
    MOST_CELLS = 1 << 26 /* of the table of one search; beyond it, equal code is paired in order */
};

struct slot {
    const struct code_item *item;
    uint32_t id;
    uint32_t partner; /* a slot of the other side, or NO_ID */
    double share;     /* of its side's cost */
    const char *file; /* of a line, if the other side has that file too */
};

typedef VEC(struct slot) slots;

struct span {
    size_t first, end;
};

enum likeness {
    LIKE_CODE,
    LIKE_FAMILY,
};

struct alignment {
    slots sides[SIDE_COUNT];
    bool has_lines;
};

static int compare_slots(const void *left, const void *right)
{
    const struct code_item *a = ((const struct slot *)left)->item;
    const struct code_item *b = ((const struct slot *)right)->item;
    return a->place != b->place ? strcmp(a->place, b->place) : COMPARE(a->position, b->position);
}

static bool has_code(const struct code_list *list)
{
    VEC_EACH(item, &list->items)
        if (item->signature)
            return true;
    return false;
}

static slots slots_in_order(const struct code_list *list, const struct code_list *other, bool has_lines)
{
    g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
    VEC_EACH(item, &other->items)
        if (has_lines)
            g_hash_table_add(files, (char *)item->place);
    double total = 0;
    VEC_EACH(item, &list->items)
        total += item->cost;
    slots ordered = {0};
    VEC_EACH(item, &list->items)
        vec_push(&ordered, (struct slot){item, (uint32_t)(item - list->items.items), NO_ID, item->cost / MAX(total, 1),
                                         g_hash_table_lookup(files, item->place)});
    vec_sort(&ordered, compare_slots);
    return ordered;
}

/* 0 if they cannot be paired. Between equals, the nearer cost wins. A line's number counts for less than its code and
 * cost together, so it decides only where the compiler made other code of the same source. */
static float score(const struct alignment *alignment, const struct slot *a, const struct slot *b,
                   enum likeness likeness)
{
    if (a->file != b->file || a->partner != NO_ID || b->partner != NO_ID)
        return 0;
    bool is_alike =
        likeness == LIKE_CODE ? a->item->signature == b->item->signature : a->item->family == b->item->family;
    bool is_in_place = alignment->has_lines && likeness == LIKE_CODE && a->item->position == b->item->position;
    double nearness = a->share == b->share ? 1 : MIN(a->share, b->share) / MAX(a->share, b->share);
    return (float)((is_alike ? 1 + nearness : 0) + (is_in_place ? 1 : 0));
}

static void join(struct alignment *alignment, size_t before, size_t after)
{
    alignment->sides[BEFORE].items[before].partner = (uint32_t)after;
    alignment->sides[AFTER].items[after].partner = (uint32_t)before;
}

/* The common subsequence with the highest score. */
static void pair_in_order(struct alignment *alignment, struct span before, struct span after, enum likeness likeness)
{
    enum {
        SKIP_BEFORE,
        SKIP_AFTER,
        JOIN
    };
    size_t height = before.end - before.first;
    size_t width = after.end - after.first;
    if (!height || !width || height * width > MOST_CELLS)
        return;
    const struct slot *a = alignment->sides[BEFORE].items + before.first;
    const struct slot *b = alignment->sides[AFTER].items + after.first;
    g_autofree uint8_t *steps = g_malloc(height * width);
    g_autofree float *best = g_new0(float, width + 1);
    for (size_t i = height; i-- > 0;) {
        float diagonal = 0;
        for (size_t j = width; j-- > 0;) {
            float gain = score(alignment, &a[i], &b[j], likeness);
            float skipped = MAX(best[j], best[j + 1]);
            bool joins = gain > 0 && diagonal + gain >= skipped;
            steps[i * width + j] = joins ? JOIN : best[j] >= best[j + 1] ? SKIP_BEFORE : SKIP_AFTER;
            float joined = diagonal + gain;
            diagonal = best[j];
            best[j] = joins ? joined : skipped;
        }
    }
    for (size_t i = 0, j = 0; i < height && j < width;) {
        uint8_t step = steps[i * width + j];
        if (step == JOIN)
            join(alignment, before.first + i, after.first + j);
        i += step != SKIP_AFTER;
        j += step != SKIP_BEFORE;
    }
}

/* Equal code that is left over has moved past other code. */
static void pair_moved(struct alignment *alignment)
{
    slots *before = &alignment->sides[BEFORE];
    g_autofree uint32_t *next_alike = g_new(uint32_t, before->count);
    struct id_map groups = {0};
    VEC(uint32_t) firsts = {0};
    for (size_t i = before->count; i-- > 0;) {
        if (before->items[i].partner != NO_ID)
            continue;
        uint32_t group =
            id_map_intern(&groups, (uintptr_t)before->items[i].file, before->items[i].item->signature, firsts.count);
        if (group >= firsts.count)
            vec_push(&firsts, NO_ID);
        next_alike[i] = firsts.items[group];
        firsts.items[group] = (uint32_t)i;
    }
    VEC_EACH(slot, &alignment->sides[AFTER]) {
        uint32_t group =
            slot->partner == NO_ID ? id_map_get(&groups, (uintptr_t)slot->file, slot->item->signature) : NO_ID;
        if (group >= firsts.count || firsts.items[group] == NO_ID)
            continue;
        join(alignment, firsts.items[group], (size_t)(slot - alignment->sides[AFTER].items));
        firsts.items[group] = next_alike[firsts.items[group]];
    }
    id_map_clear(&groups);
    vec_clear(&firsts);
}

/* Lists the pairs between two that anchor them, with what vanished before what took its place. */
static void list_gap(const struct alignment *alignment, struct span before, struct span after, code_pairs *pairs)
{
    const struct slot *earlier = alignment->sides[BEFORE].items;
    for (size_t i = before.first; i < before.end; i++)
        if (earlier[i].partner == NO_ID)
            vec_push(pairs, (struct code_pair){{earlier[i].id, NO_ID}});
    for (size_t j = after.first; j < after.end; j++) {
        const struct slot *slot = &alignment->sides[AFTER].items[j];
        vec_push(pairs, (struct code_pair){{slot->partner == NO_ID ? NO_ID : earlier[slot->partner].id, slot->id}});
    }
}

code_pairs align_code(const struct code_list *before, const struct code_list *after, bool has_lines)
{
    struct alignment alignment = {{slots_in_order(before, after, has_lines), slots_in_order(after, before, has_lines)},
                                  has_lines};
    size_t ends[] = {alignment.sides[BEFORE].count, alignment.sides[AFTER].count};
    g_assert(alignment.sides[BEFORE].items && alignment.sides[AFTER].items);
    bool knows_code = has_code(before) && has_code(after);
    if (knows_code)
        pair_in_order(&alignment, (struct span){0, ends[BEFORE]}, (struct span){0, ends[AFTER]}, LIKE_CODE);
    g_autofree uint32_t *anchors = g_new(uint32_t, ends[AFTER]);
    for (size_t j = 0; j < ends[AFTER]; j++)
        anchors[j] = alignment.sides[AFTER].items[j].partner;
    if (knows_code)
        pair_moved(&alignment);

    code_pairs pairs = {0};
    struct span gaps[SIDE_COUNT] = {0};
    for (size_t j = 0; j <= ends[AFTER]; j++) {
        bool is_last = j == ends[AFTER];
        if (!is_last && anchors[j] == NO_ID)
            continue;
        gaps[BEFORE].end = is_last ? ends[BEFORE] : anchors[j] + 1;
        gaps[AFTER].end = is_last ? j : j + 1;
        pair_in_order(&alignment, gaps[BEFORE], gaps[AFTER], LIKE_FAMILY);
        list_gap(&alignment, gaps[BEFORE], gaps[AFTER], &pairs);
        EACH_SIDE(side)
            gaps[side].first = gaps[side].end;
    }
    EACH_SIDE(side)
        vec_clear(&alignment.sides[side]);
    return pairs;
}
