/* Turns the frame lines of perf script's samples into stacks. A line that has been seen costs one look-up. */
#pragma once

#include "base/slice_map.h"
#include "formats/script/line.h"
#include "model/given_stacks.h"

/* What a line says, with the source line after it if there is one. */
struct known_frame {
    uint64_t address;
    uint32_t name; /* in the profile's strings */
    uint32_t module;
    uint32_t file, line;
    uint32_t locations[2]; /* as a leaf and as a caller, plus one, if it stands alone */
    uint32_t bare_stack;   /* of a sample that has only this frame; 0 until needed */
    bool is_inlined;
    bool has_module;
};

struct script_frames {
    struct given_stacks *given;
    GString *scratch;
    struct slice_map line_ids, module_ids, source_ids;
    VEC(uint32_t) of_line, modules;
    VEC(struct known_frame) known;
    struct id_map sourced_ids, group_ids, group_locations, function_ids;
    VEC(uint32_t) sample; /* of `known`, the leaf first */
    VEC(struct frame) group;
};

void script_frames_init(struct script_frames *frames, struct given_stacks *given);
void script_frames_clear(struct script_frames *frames);

/* These add to the sample at hand, and give false if the line is no such thing. */
bool script_frames_add(struct script_frames *frames, struct scan line);
bool script_frames_add_source(struct script_frames *frames, struct scan line);

/* Without stacks, the reader mostly waits for memory. This warms the caches for the next lines of `text`, on the guess
 * that each has its frame from that column on, and returns where they end. */
const char *script_frames_foresee(const struct script_frames *frames, struct scan text, char line_end, size_t column);

/* Ends the sample, and sets the stack, module and address of the batch's next one. A sample without frames gets an
 * unknown one. */
void script_frames_end_sample(struct script_frames *frames, bool has_callers, struct sample_batch *batch);

/* Adds the addresses of that sample's frames, for those who ask for details. */
void script_frames_add_addresses(const struct script_frames *frames, struct sample_batch *batch);
