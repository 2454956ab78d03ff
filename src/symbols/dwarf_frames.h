/* Inlined functions, files and lines, from DWARF. */
#pragma once

#include "symbols/debug_file.h"
#include "symbols/function_bounds.h"
#include "symbols/symbolizer.h"

struct dwarf_frames;

/* Borrows `image` and `bounds`. NULL if the image has no DWARF that can be read. */
struct dwarf_frames *dwarf_frames_load(const struct elf_image *image, struct function_bounds *bounds,
                                       const struct debug_search *search);
void dwarf_frames_free(struct dwarf_frames *frames); /* accepts NULL */

/* Replaces the one frame of `answer`, which came from the symbol tables, if DWARF knows more. False if it
 * might know more with a .dwo file that is missing. */
bool dwarf_frames_refine(struct dwarf_frames *frames, uint64_t elf_vaddr, struct symbol_answer *answer);
