/* Copies the program's code into the cache, with a counter for each block and with branches that stay in the cache. */
#pragma once

#include "links.h"

/* Under the lock. Returns the block that runs the code at `address`, translating it and what it runs on into if need
 * be. Returns NULL if running it would be a fault, which is then raised. */
struct block *translate(struct thread *thread, uint64_t address);

/* Under the lock. Decides what a LINK_ONWARD or LINK_BRANCH is, patches its jump, and returns where that now goes; or
 * returns NULL as above. */
const uint8_t *translate_link(struct thread *thread, struct link *link);
