/* One depth-first search that tags each node with its loop's head, after Wei, Mao, Zou and Chen, "A New Algorithm for
 * Identifying Loops in Decompilation" (SAS 2007). It copes with loops that have several entries. */
#include "disasm/loops.h"

#include "base/order.h"
#include "base/vec.h"

struct visit {
    uint32_t node;
    uint32_t edges_taken;
};

/* The nodes are the instructions and, last, one that stands for wherever an indirect jump goes. */
struct search {
    const struct machine_instruction *instructions;
    uint32_t count;
    struct loop_link *links;
    uint32_t *targets;
    uint32_t *depth; /* on the current path, from 1; else 0 */
    bool *was_visited;
    VEC(uint32_t) orphans; /* what no direct path leads to, such as the cases of a switch */
    VEC(struct visit) path;
};

uint32_t instruction_index_at(const struct machine_instruction *instructions, size_t count, uint64_t address)
{
    size_t rank = BISECT(i, count, instructions[i].address <= address);
    return rank && address - instructions[rank - 1].address < instructions[rank - 1].size ? (uint32_t)rank - 1 : NO_ID;
}

static bool falls_through(const struct machine_instruction *instruction)
{
    return instruction->flow != FLOW_JUMP && instruction->flow != FLOW_END;
}

static void find_edges(struct search *search)
{
    for (uint32_t i = 0; i < search->count; i++) {
        const struct machine_instruction *instruction = &search->instructions[i];
        uint32_t *target = &search->targets[i];
        if (instruction->flow != FLOW_JUMP && instruction->flow != FLOW_BRANCH)
            *target = NO_ID;
        else if (instruction->traits & HAS_TARGET)
            *target = instruction_index_at(search->instructions, search->count, instruction->target);
        else /* through one fixed slot, it is a tail call */
            *target = instruction->traits & HAS_OPERAND ? NO_ID : search->count;
        if (*target != NO_ID)
            search->links[*target].is_target = true;
    }
    bool is_reached = true;
    for (uint32_t i = 0; i < search->count; i++) {
        is_reached |= search->links[i].is_target;
        if (!is_reached && search->instructions[i].traits & IS_PADDING)
            continue;
        if (!is_reached)
            vec_push(&search->orphans, i);
        is_reached = falls_through(&search->instructions[i]);
    }
}

/* False when the node has no more edges. `*to` may be NO_ID. */
static bool next_edge(const struct search *search, struct visit *visit, uint32_t *to)
{
    uint32_t edge = visit->edges_taken++;
    if (visit->node == search->count) {
        *to = edge < search->orphans.count ? search->orphans.items[edge] : NO_ID;
        return *to != NO_ID;
    }
    bool has_next = falls_through(&search->instructions[visit->node]) && visit->node + 1 < search->count;
    *to = edge ? search->targets[visit->node] : has_next ? visit->node + 1 : NO_ID;
    return edge < 2;
}

/* Weaves `head` into the node's chain of heads, which is ordered by depth. */
static void add_head(struct search *search, uint32_t node, uint32_t head)
{
    while (head != NO_ID && head != node) {
        uint32_t known = search->links[node].outer;
        if (known == NO_ID || search->depth[known] < search->depth[head]) {
            search->links[node].outer = head;
            node = head;
            head = known;
        } else {
            node = known;
        }
    }
}

static void enter(struct search *search, uint32_t node)
{
    search->was_visited[node] = true;
    vec_push(&search->path, (struct visit){node, 0});
    search->depth[node] = (uint32_t)search->path.count;
}

static void search_from(struct search *search, uint32_t root)
{
    for (enter(search, root); search->path.count;) {
        struct visit *visit = &search->path.items[search->path.count - 1];
        uint32_t node = visit->node;
        uint32_t to;
        if (!next_edge(search, visit, &to)) {
            search->depth[node] = 0;
            if (--search->path.count)
                add_head(search, visit[-1].node, search->links[node].outer);
        } else if (to != NO_ID && !search->was_visited[to]) {
            enter(search, to);
        } else if (to != NO_ID) {
            search->links[to].is_head |= search->depth[to] > 0;
            while (to != NO_ID && !search->depth[to])
                to = search->links[to].outer;
            add_head(search, node, to);
        }
    }
}

/* A loop that the made-up node heads goes to the first instruction directly in it. */
static void replace_made_up_head(struct search *search)
{
    struct loop_link *links = search->links;
    uint32_t head = 0;
    while (head < search->count && (links[head].outer != search->count || links[head].is_head))
        head++;
    uint32_t outer = links[search->count].outer;
    for (uint32_t i = 0; i < search->count; i++)
        if (links[i].outer == search->count)
            links[i].outer = i == head || head == search->count ? outer : head;
    links[head].is_head = true;
}

struct loop_link *loops_find(const struct machine_instruction *instructions, size_t count)
{
    g_autofree uint32_t *targets = g_new(uint32_t, count + 1);
    g_autofree uint32_t *depth = g_new0(uint32_t, count + 1);
    g_autofree bool *was_visited = g_new0(bool, count + 1);
    struct search search = {.instructions = instructions,
                            .count = (uint32_t)count,
                            .links = g_new(struct loop_link, count + 1),
                            .targets = targets,
                            .depth = depth,
                            .was_visited = was_visited};
    for (size_t i = 0; i <= count; i++)
        search.links[i] = (struct loop_link){.outer = NO_ID};
    find_edges(&search);
    for (uint32_t i = 0; i < count; i++)
        if (!was_visited[i])
            search_from(&search, i);
    replace_made_up_head(&search);
    vec_clear(&search.orphans);
    vec_clear(&search.path);
    return search.links;
}
