/* The answers that a large program's DWARF has given, kept in the store. Finding one means reading its whole unit,
 * while the commands that are run on one recording ask for the same addresses again and again. */
#pragma once

#include "symbols/symbolizer.h"

struct kept_frames;

/* `variant` tells apart the files of one build that could give other answers. NULL without a build id. */
struct kept_frames *kept_frames_load(const struct build_id *id, const char *variant);

/* Sets the answer's frames, which last until the next look-up. Their strings last as long as `kept`. */
bool kept_frames_find(struct kept_frames *kept, uint64_t elf_vaddr, struct symbol_answer *answer);

/* For later runs. Strings are told apart by address, so they must outlive `kept`. */
void kept_frames_add(struct kept_frames *kept, uint64_t elf_vaddr, const struct symbol_answer *answer);

void kept_frames_save_and_free(struct kept_frames *kept); /* accepts NULL */
