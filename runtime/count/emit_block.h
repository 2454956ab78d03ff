/* The host code of one block. */
#pragma once

#include "draft.h"
#include "links.h"

/* If the last instruction falls through, so does the code, into whatever is written next. */
struct block *emit_block(const struct draft *draft, const struct place *place);
bool falls_through(const struct instruction *last);

/* A jump that goes to the gate until its target is translated. `kind` is LINK_ONWARD or LINK_BRANCH. */
void emit_linked_jump(struct code *code, unsigned condition, const struct block *block, enum link_kind kind,
                      uint64_t target);
