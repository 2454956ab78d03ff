/* A link tells the gate what one way out of a block means. An edge is the link for one target of an
 * indirect branch. Making either needs the lock. */
#pragma once

#include "blocks.h"
#include "regions.h"

enum link_kind {
    LINK_RESUME,   /* to the thread's `target` */
    LINK_DISPATCH, /* to the link's */
    LINK_STALE,    /* the block's code has changed */
    LINK_ABORT,    /* of a restartable sequence, before the block's instruction */
    LINK_ONWARD,   /* a jump in the cache that is yet to be patched */
    LINK_BRANCH,   /* the same, and it may turn out to be one of the next two */
    LINK_TAIL_CALL,
    LINK_BACK, /* from a function's cold part into its middle */
    LINK_RETURN_TO_CALLER,

    /* These count their block. */
    LINK_CALL,
    LINK_INDIRECT_CALL,
    LINK_INDIRECT_JUMP,
    LINK_FORWARD, /* an indirect jump of a PLT stub or of the lazy binder */
    LINK_RETURN_AND_POP,
    LINK_REPEAT,
    LINK_SYSCALL,
    LINK_CPUID,
    LINK_CLIENT_REQUEST,
};

struct link {
    uint64_t target;
    uint64_t return_address; /* the address after the block; for LINK_RETURN_AND_POP, the bytes that it pops besides */
    uint32_t arc;            /* counters, as in struct call_frame; 0 for a plain jump */
    uint32_t callee;
    uint32_t counter; /* of the block */
    union {
        uint32_t key;       /* of an edge */
        uint32_t signature; /* of LINK_ABORT */
        uint32_t record;    /* of the block, in any other link */
    };
    uint32_t next;      /* in its bucket */
    uint32_t code;      /* offset in the cache: an edge's destination, or the displacement to patch */
    uint32_t block;     /* that holds the call site */
    uint32_t fast_path; /* offset in the cache, once it has one */
    uint8_t runs;       /* until then */
    bool needs_gate;
    uint8_t instructions;
    uint8_t kind;
    bool toggles;    /* the callee switches collection */
    bool is_passing; /* the callee is a PLT stub or the lazy binder, which hands the frame on */
};

static inline struct link *link_with_id(uint32_t id)
{
    return (struct link *)(LINKS_ADDRESS + id);
}

static inline uint32_t link_id(const struct link *link)
{
    return (uint32_t)(uintptr_t)link;
}

void links_start(void);
uint32_t link_new(struct link link);
struct link link_from(const struct block *block, enum link_kind kind, uint64_t target);
void link_add_arc(struct link *link); /* from the end of its block to its target */

bool is_tail_call(const struct place *from, const struct place *to, uint64_t target);

/* A key is the id of the branch's link, or for LINK_FORWARD the arc of the top frame plus one. */
uint32_t edge_hash(uint32_t key, uint64_t target);
struct link *edge_find(uint32_t key, uint64_t target); /* needs no lock */
struct link *edge_add(struct link edge, uint32_t key);
void edges_forget(uint64_t start, uint64_t end);
