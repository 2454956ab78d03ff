#include "links.h"

#include "fast_paths.h"
#include "journal.h"
#include "monitor.h"

#define LINKS_BYTES (UINT64_C(1) << 30)

enum {
    CALLEE_BUCKETS = 1 << 17
};

struct callee {
    struct callee *next;
    uint64_t address;
    uint32_t counter;
};

static uint32_t edge_buckets[1 << EDGE_HASH_BITS];
static struct callee *callees[CALLEE_BUCKETS];
static uint32_t last_id;

void links_start(void)
{
    reserve_memory(LINKS_ADDRESS, LINKS_BYTES);
    link_with_id(0)->kind = LINK_RESUME;
}

uint32_t link_new(struct link link)
{
    last_id += sizeof link;
    if (last_id > LINKS_BYTES - sizeof link)
        refuse_for_size();
    *link_with_id(last_id) = link;
    return last_id;
}

struct link link_from(const struct block *block, enum link_kind kind, uint64_t target)
{
    const struct block_record *record = block_record_of(block);
    return (struct link){.target = target,
                         .return_address = block_instruction_address(block, record->instruction_count),
                         .counter = record->counter,
                         .record = block->record,
                         .block = block_id(block),
                         .instructions = record->instruction_count,
                         .kind = kind};
}

static uint32_t callee_counter(uint64_t address)
{
    struct callee **bucket = &callees[address / 32 % CALLEE_BUCKETS];
    for (const struct callee *callee = *bucket; callee; callee = callee->next)
        if (callee->address == address)
            return callee->counter;
    struct callee *callee = allocate_forever(sizeof *callee);
    *callee = (struct callee){*bucket, address, journal_new_counters(1)};
    *bucket = callee;
    return callee->counter;
}

void link_add_arc(struct link *link)
{
    const struct block *block = block_with_id(link->block);
    const struct block_record *record = block_record_of(block);
    struct place to = place_at(link->target);
    link->arc = journal_add_arc(block_instruction_address(block, record->instruction_count - 1), record->head.object,
                                link->target, to.object);
    link->callee = callee_counter(to.flags & FUNCTION_ENTRY ? to.start : link->target);
    link->toggles = to.flags & FUNCTION_TOGGLE;
    link->is_passing = to.flags & (FUNCTION_STUBS | FUNCTION_RESOLVER);
}

bool is_tail_call(const struct place *from, const struct place *to, uint64_t target)
{
    if (to->object == from->object && (to->start == from->start || !to->object))
        return false;
    if (to->flags & FUNCTION_ENTRY)
        return target == to->start;
    return to->flags & FUNCTION_STUBS || to->object != from->object;
}

uint32_t edge_hash(uint32_t key, uint64_t target)
{
    return ((uint32_t)target + key * 8) * EDGE_HASH_FACTOR >> (32 - EDGE_HASH_BITS);
}

struct link *edge_find(uint32_t key, uint64_t target)
{
    for (uint32_t id = LOAD(edge_buckets[edge_hash(key, target)]); id; id = LOAD(link_with_id(id)->next)) {
        struct link *edge = link_with_id(id);
        if (edge->target == target && edge->key == key)
            return edge;
    }
    return NULL;
}

struct link *edge_add(struct link edge, uint32_t key)
{
    uint32_t *bucket = &edge_buckets[edge_hash(key, edge.target)];
    edge.key = key;
    edge.next = *bucket;
    edge.fast_path = 0;
    uint32_t id = link_new(edge);
    PUBLISH(*bucket, id);
    return link_with_id(id);
}

/* Their arcs name an object that has gone, and another may take its place. */
void edges_forget(uint64_t start, uint64_t end)
{
    for (size_t i = 0; i < LENGTH(edge_buckets); i++) {
        for (uint32_t *id = &edge_buckets[i]; *id;) {
            struct link *edge = link_with_id(*id);
            if (edge->target < start || edge->target >= end) {
                id = &edge->next;
                continue;
            }
            PUBLISH(*id, edge->next);
            edge->needs_gate = true;
            fast_path_forget(edge);
        }
    }
}
