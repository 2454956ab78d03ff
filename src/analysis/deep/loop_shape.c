#include "analysis/deep/loop_shape.h"

enum {
    SPIN_REACH = 4 /* instructions on either side of the one that spins */
};

struct operands routine_operands(const struct routine *routine, uint32_t instruction)
{
    const struct machine_instruction *decoded = &routine->instructions.items[instruction];
    if (decoded->flow == FLOW_CALL)
        return (struct operands){0}; /* it leaves the stack pointer as it was */
    const uint8_t *bytes = g_bytes_get_data(routine->code.bytes, NULL);
    return disasm_operands(routine->isa, bytes + (decoded->address - routine->code.address), decoded->size);
}

bool has_float_arithmetic(const struct stretch *stretch)
{
    return stretch->region.arithmetic_by_width[WIDTH_SCALAR];
}

/* Compilers also clear and copy scalars with vector instructions, and may multiply vectors only to add their lanes one
 * by one. */
bool has_vector_instructions(const struct stretch *stretch)
{
    const struct region *region = &stretch->region;
    uint32_t count = 0;
    for (size_t width = WIDTH_SCALAR + 1; width < WIDTH_COUNT; width++)
        count += has_float_arithmetic(stretch) ? region->arithmetic_by_width[width] : region->count_by_width[width];
    return count && count * 2 > region->arithmetic_by_width[WIDTH_SCALAR];
}

/* The registers whose values come from one that the previous step left. */
struct descendants {
    uint64_t stepped; /* by copies and constants alone, as an index does */
    uint64_t summed;
    uint64_t mixed;
};

static void follow(struct descendants *from, const struct operands *operands, uint64_t changing)
{
    uint64_t all = from->stepped | from->summed | from->mixed;
    uint64_t read = operands->reads & all;
    bool is_plain = !(operands->address & all) && !(read & from->mixed) && !(read & (read - 1));
    bool adds_constant =
        operands->kind == OPERATES_AS_SUM && !operands->access_bytes && !(operands->reads & ~read & changing);
    bool keeps = operands->kind == OPERATES_AS_COPY || operands->kind == OPERATES_AS_STEP || adds_constant;
    bool sums = operands->kind == OPERATES_AS_SUM || (operands->kind == OPERATES_AS_FMA && read == operands->writes);
    bool was_summed = read & from->summed;
    *from = (struct descendants){from->stepped & ~operands->writes, from->summed & ~operands->writes,
                                 from->mixed & ~operands->writes};
    if (!read && !(operands->address & all))
        return;
    uint64_t *kind = !is_plain || !(keeps || sums) ? &from->mixed
                     : keeps && !was_summed        ? &from->stepped
                                                   : &from->summed;
    *kind |= operands->writes;
}

static bool is_recurrence(const struct stretch *stretch, uint64_t carried, uint64_t changing)
{
    const struct routine *routine = stretch->region.routine;
    struct descendants from = {.stepped = carried};
    uint64_t stored = 0;
    EACH_INSTRUCTION_OF(i, stretch) {
        struct operands operands = routine_operands(routine, i);
        if (routine->instructions.items[i].class == CLASS_STORE && operands.address & changing)
            stored |= (operands.reads | operands.address) &
                      (from.summed | from.stepped); /* a running sum, or a filter's output */
        follow(&from, &operands, changing);
    }
    return from.mixed & carried || (from.summed & carried && stored);
}

/* Vectors need a step's addresses to be known beforehand, and its results not to feed the next. */
static bool steps_are_independent(const struct stretch *stretch)
{
    const struct routine *routine = stretch->region.routine;
    uint64_t read_first = 0;
    uint64_t changing = 0;
    uint64_t loaded = 0;
    EACH_INSTRUCTION_OF(i, stretch)
        changing |= routine_operands(routine, i).writes;
    uint64_t written = 0;
    EACH_INSTRUCTION_OF(i, stretch) {
        struct operands operands = routine_operands(routine, i);
        if (operands.address & loaded || (operands.kind >= OPERATES_AS_WIDE_PRODUCT && !has_float_arithmetic(stretch)))
            return false;
        read_first |= (operands.reads | operands.address) & ~written;
        written |= operands.writes;
        bool is_data = operands.reads & loaded || (operands.address & changing && operands.access_bytes);
        loaded = is_data ? loaded | operands.writes : loaded & ~operands.writes;
    }
    for (uint64_t rest = read_first & changing; rest; rest &= rest - 1)
        if (is_recurrence(stretch, rest & -rest, changing))
            return false;
    return true;
}

bool could_be_vectorised(const struct stretch *stretch)
{
    const struct region *loop = &stretch->region;
    if (loop->head == NO_ID || loop->has_inner_loop || has_vector_instructions(stretch))
        return false;
    if (has_float_arithmetic(stretch))
        return loop->arithmetic_by_width[WIDTH_SCALAR] * 10 >= loop->instructions && steps_are_independent(stretch);
    uint64_t read_at = 0;
    uint64_t changing = 0;
    EACH_INSTRUCTION_OF(i, stretch) {
        unsigned traits = loop->routine->instructions.items[i].traits;
        if (traits & IS_SLOW)
            return false;
        struct operands operands = routine_operands(loop->routine, i);
        read_at |= traits & READS_MEMORY ? operands.address : 0;
        changing |= operands.writes;
    }
    return loop->routine->isa != ISA_AARCH64 && read_at & changing && loop->count_by_class[CLASS_CONTROL] == 1 &&
           steps_are_independent(stretch);
}

uint32_t branch_after(const struct routine *routine, uint32_t at)
{
    for (uint32_t i = at; i < MIN(at + SPIN_REACH, routine->instructions.count); i++)
        if (routine->instructions.items[i].flow == FLOW_BRANCH)
            return i;
    return NO_ID;
}

static bool spins_at(const struct routine *routine, uint32_t at)
{
    enum operation_kind kind = routine_operands(routine, at).kind;
    if (kind == OPERATES_AS_EXCHANGE)
        return branch_after(routine, at) != NO_ID;
    return kind == OPERATES_AS_PAUSE || kind == OPERATES_AS_ATOMIC;
}

uint64_t spinning_cost(const struct view *view, const struct stretch *stretch, uint32_t *hottest)
{
    const struct routine *routine = stretch->region.routine;
    uint64_t sum = 0;
    uint64_t most = 0;
    EACH_INSTRUCTION_OF(i, stretch) {
        uint64_t total = routine_costs(view, routine, i)[view->event_id].total;
        size_t end = total ? MIN(i + SPIN_REACH + 1, routine->instructions.count) : 0;
        uint32_t near = i - MIN(i, SPIN_REACH);
        while (near < end && !spins_at(routine, near))
            near++;
        if (near >= end)
            continue;
        sum += total;
        *hottest = total > most ? i : *hottest;
        most = MAX(most, total);
    }
    return sum;
}

bool waits_for_lock(const struct view *view, const struct routine *routine)
{
    bool has_pause = false;
    uint64_t waiting = 0;
    for (uint32_t i = 0; i < routine->instructions.count; i++) {
        has_pause |= routine_operands(routine, i).kind == OPERATES_AS_PAUSE;
        waiting += has_pause ? routine_costs(view, routine, i)[view->event_id].total : 0;
    }
    return !has_pause || waiting * 10 > routine->totals[view->event_id].total;
}
