/* What the gate does for a call, a return or an indirect jump, as code with that one's constants in it. A link gets
 * such code once it has taken the gate a few times, so code that runs rarely takes little room. In any unusual case a
 * fast path turns to the gate. */
#pragma once

#include "cache.h"
#include "links.h"

void fast_paths_start(void);

/* The gate has taken `edge` of an indirect `branch`, or else a direct one, which is both. Takes the lock. */
void fast_path_consider(struct link *branch, struct link *edge);
void fast_path_forget(const struct link *edge);

/* These end a block, and count it. The first expects the target in RCX, and the program's RCX in `spill`. */
void emit_fast_return(const struct block_record *block);
void emit_fast_repeat(const struct block_record *block);
