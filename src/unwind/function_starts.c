/* A function starts where a call leads. It also starts where no instruction falls through and no jump passes over,
 * which finds those that are only called through pointers. */
#include "unwind/function_starts.h"

#include "base/id_map.h"
#include "symbols/range_index.h"

enum {
    BLOCK_SIZE = 2 << 20 /* longer stretches are read in parts, so that one sample does not cost seconds */
};

struct function_starts {
    const struct elf_image *image;
    const struct architecture *architecture;
    struct id_map block_ids;        /* by start */
    VEC(struct range_index) blocks; /* an empty range at each function's start, whose value is whether it is called */
};

/* An instruction after which the next may belong to another function. */
struct boundary {
    uint64_t next;   /* past any padding */
    uint64_t callee; /* of a direct call */
    bool is_call;
    bool is_padded;
};

struct jump {
    uint64_t from, to;
};

struct survey {
    VEC(struct boundary) boundaries;
    VEC(struct jump) jumps;
    struct id_map callees, jump_targets; /* sets of addresses */
};

static void set_add(struct id_map *set, uint64_t address)
{
    id_map_intern(set, address, 0, 0);
}

static bool set_has(struct id_map *set, uint64_t address)
{
    return id_map_get(set, address, 0) != NO_ID;
}

static void survey_code(const struct function_starts *starts, uint64_t start, uint64_t end, struct survey *survey)
{
    vec_push(&survey->boundaries, (struct boundary){.next = start});
    for (uint64_t address = start, next; address < end && code_bytes(starts->image, address, 1); address = next) {
        struct instruction instruction = starts->architecture->decode(starts->image, address);
        struct boundary *last = &survey->boundaries.items[survey->boundaries.count - 1];
        uint64_t target = address + instruction.distance;
        next = address + MAX(instruction.size, 1);
        if (instruction.is_padding && last->next == address) {
            last->next = next;
            last->is_padded = true;
            continue;
        }
        bool is_call = instruction.flow == FLOW_CALL;
        bool has_callee = is_call && instruction.distance;
        if (has_callee)
            set_add(&survey->callees, target);
        if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH) {
            vec_push(&survey->jumps, (struct jump){address, target});
            set_add(&survey->jump_targets, target);
        }
        if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH)
            vec_push(&survey->boundaries, (struct boundary){next, has_callee ? target : 0, .is_call = is_call});
    }
}

/* A jump that reaches or passes a called function is a tail call, or leads to a part that was split off as cold. */
static struct range_index jumps_within_functions(const struct survey *survey, const struct range_index *called,
                                                 uint64_t start, uint64_t end)
{
    struct range_index spans = {0};
    VEC_EACH(jump, &survey->jumps) {
        uint64_t low = MIN(jump->from, jump->to);
        uint64_t high = MAX(jump->from, jump->to);
        size_t rank = range_index_rank(called, low);
        bool leads_to_start = rank && called->ranges.items[rank - 1].start == jump->to;
        if (low >= start && high < end && rank == range_index_rank(called, high) && !leads_to_start)
            range_index_add(&spans, low + 1, high + 1, 0);
    }
    range_index_sort(&spans);
    return spans;
}

static struct range_index find_starts(const struct function_starts *starts, uint64_t start, uint64_t end)
{
    struct survey survey = {0};
    survey_code(starts, start, end, &survey);

    struct range_index found = {0};
    struct id_map never_returning = {0};
    VEC_EACH(boundary, &survey.boundaries) {
        if (boundary->callee > start && boundary->callee < end)
            range_index_add(&found, boundary->callee, boundary->callee, true);
        if (boundary->callee && set_has(&survey.callees, boundary->next))
            set_add(&never_returning, boundary->callee);
    }
    range_index_sort(&found);

    struct range_index spans = jumps_within_functions(&survey, &found, start, end);
    VEC_EACH(boundary, &survey.boundaries) {
        /* Padding after a call that returns is there to align the target of a jump. */
        bool is_dead_end = !boundary->is_call || set_has(&never_returning, boundary->callee) ||
                           (boundary->is_padded && !set_has(&survey.jump_targets, boundary->next));
        if (is_dead_end && !range_index_find(&spans, boundary->next))
            range_index_add(&found, boundary->next, boundary->next, set_has(&survey.callees, boundary->next));
    }
    range_index_sort(&found);

    range_index_clear(&spans);
    id_map_clear(&never_returning);
    id_map_clear(&survey.callees);
    id_map_clear(&survey.jump_targets);
    vec_clear(&survey.boundaries);
    vec_clear(&survey.jumps);
    return found;
}

struct function_start function_starts_find(struct function_starts *starts, uint64_t start, uint64_t end,
                                           uint64_t elf_vaddr)
{
    start += (elf_vaddr - start) / BLOCK_SIZE * BLOCK_SIZE;
    uint32_t id = id_map_intern(&starts->block_ids, start, 0, starts->blocks.count);
    if (id == starts->blocks.count)
        vec_push(&starts->blocks, find_starts(starts, start, start + MIN(end - start, BLOCK_SIZE)));
    const struct range_index *block = &starts->blocks.items[id];
    size_t rank = range_index_rank(block, elf_vaddr);
    if (!rank)
        return (struct function_start){start, false};
    return (struct function_start){block->ranges.items[rank - 1].start, block->ranges.items[rank - 1].value};
}

struct function_starts *function_starts_new(const struct elf_image *image, const struct architecture *architecture)
{
    struct function_starts *starts = g_new(struct function_starts, 1);
    *starts = (struct function_starts){.image = image, .architecture = architecture};
    return starts;
}

void function_starts_free(struct function_starts *starts)
{
    if (!starts)
        return;
    VEC_EACH(block, &starts->blocks)
        range_index_clear(block);
    vec_clear(&starts->blocks);
    id_map_clear(&starts->block_ids);
    g_free(starts);
}
