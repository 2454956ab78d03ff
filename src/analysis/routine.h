/* A routine is one stretch of machine code that a symbol covers, with all that is inlined into it, and its costs by
 * instruction. */
#pragma once

#include "analysis/view.h"
#include "disasm/loops.h"
#include "model/machine_code.h"

/* What was sampled at one location. */
struct hit {
    uint64_t offset; /* from the routine's start */
    uint32_t location;
    uint32_t event;
    struct cost cost;
    uint32_t instruction; /* NO_ID until the routine is decoded, and if it cannot be */
};

struct routine {
    uint32_t function;
    struct module *module;
    uint64_t start;       /* in the module */
    VEC(struct hit) hits; /* by offset */
    struct cost *totals;  /* for each event */
    bool is_given;        /* by its file: then `start` is 0 until it is decoded */
    bool is_exact;        /* then `start` is an ELF address: until it is decoded, that of its first hit */

    /* From routine_decode(). */
    GError *problem;
    struct machine_code code;
    uint64_t code_start; /* in the module */
    enum instruction_set isa;
    VEC(struct machine_instruction) instructions;
    struct loop_link *links;
    struct cost *costs; /* for each instruction, each event's */

    uint32_t *locations; /* from routine_name(), for each instruction */
    struct known_texts *known_texts;
};

/* For each function, the selected event's cost in its own code and in what is inlined into it. The caller frees it. */
struct cost *self_by_outer_function(const struct view *view);

/* The sampled routines of the functions that are `wanted`, or of all if that is NULL; the costliest in the selected
 * event first. The view's choice of locations applies. */
GPtrArray *routines_gather(const struct view *view, const bool *wanted);

/* Likewise for other costs than the profile's, in the order of meeting them. */
GPtrArray *routines_of_costs(const struct view *view, const struct stack_cost *costs, size_t count, const bool *wanted);

/* Reads its code, unless it has been given that, and decodes it, once. If that fails, `problem` says why. */
bool routine_decode(const struct view *view, struct routine *routine);

/* Gives the instructions of a decoded routine their source lines. This may open DWARF. */
void routine_name(const struct view *view, struct routine *routine);

/* An instruction as text that lasts as long as the document. Naming its target moves the profile's locations. */
const char *routine_text(const struct view *view, const struct routine *routine, uint32_t index);

static inline bool routine_lacks_addresses(const struct routine *routine)
{
    return routine->is_exact && !routine->start;
}

/* Whether it is a call, or a jump to other code. */
bool routine_is_left_by(const struct routine *routine, const struct machine_instruction *instruction);

static inline uint64_t routine_module_address(const struct routine *routine, uint64_t shown_address)
{
    return shown_address - routine->code.address + routine->code_start;
}

static inline struct cost *routine_costs(const struct view *view, const struct routine *routine, uint32_t instruction)
{
    return routine->costs + (size_t)instruction * view->profile->events.count;
}

static inline uint32_t routine_innermost_loop(const struct routine *routine, uint32_t instruction)
{
    return routine->links[instruction].is_head ? instruction : routine->links[instruction].outer;
}

#define EACH_LOOP_AROUND(loop, routine, instruction)                                    \
    for (uint32_t loop = routine_innermost_loop(routine, instruction); (loop) != NO_ID; \
         (loop) = (routine)->links[loop].outer)
