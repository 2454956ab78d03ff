#include "unwind/cfi.h"

#include "symbols/dwarf_file.h"

#include <dwarf.h>
#include <stdlib.h>

static Dwarf_CFI *open_section(struct cfi *cfi, enum cfi_section section)
{
    if (section == CFI_EH_FRAME)
        return dwarf_getcfi_elf(elf_image_elf(cfi->image));
    cfi->debug_frame = dwarf_file_open_frames(cfi->image);
    return cfi->debug_frame ? dwarf_getcfi(cfi->debug_frame->dwarf) : NULL;
}

void cfi_clear(struct cfi *cfi)
{
    dwarf_cfi_end(cfi->sections[CFI_EH_FRAME]);
    dwarf_file_free(cfi->debug_frame);
    vec_clear(&cfi->expressions);
}

static struct location simple_location(bool is_value, unsigned base, uint64_t offset)
{
    if (base == REGISTER_COUNT || (int64_t)offset != (int32_t)offset)
        return (struct location){0};
    return is_value ? location_value(base, (int32_t)offset) : location_memory(base, (int32_t)offset);
}

/* libdw gives every rule as an expression. Those that it makes up for the plain rules do not outlive the call. */
static struct location translate(struct cfi *cfi, const Dwarf_Op *operations, size_t count, bool is_value)
{
    if (count && operations[count - 1].atom == DW_OP_stack_value) {
        is_value = true;
        count--;
    }
    if (!count)
        return (struct location){0};
    const Dwarf_Op *last = &operations[count - 1];
    bool starts_with_cfa = operations[0].atom == DW_OP_call_frame_cfa;
    if (count == 1U + starts_with_cfa) {
        if (last->atom == DW_OP_plus_uconst && starts_with_cfa)
            return simple_location(is_value, REGISTER_CFA, last->number);
        if (last->atom == DW_OP_bregx)
            return simple_location(is_value, register_from_dwarf(last->number), last->number2);
        if (last->atom >= DW_OP_breg0 && last->atom <= DW_OP_breg31)
            return simple_location(is_value, last->atom - DW_OP_breg0, last->number);
        if (last->atom == DW_OP_regx)
            return simple_location(true, register_from_dwarf(last->number), 0);
    }
    if (count == 1 && starts_with_cfa)
        return simple_location(is_value, REGISTER_CFA, 0);
    vec_push(&cfi->expressions, (struct expression){operations, count});
    return (struct location){.kind = is_value ? LOCATION_EXPRESSION_VALUE : LOCATION_EXPRESSION_MEMORY,
                             .offset = (int32_t)cfi->expressions.count - 1};
}

enum register_state {
    REGISTER_LOCATED,
    REGISTER_SAME,
    REGISTER_UNDEFINED
};

static enum register_state locate(struct cfi *cfi, Dwarf_Frame *frame, int reg, struct location *location)
{
    Dwarf_Op storage[3];
    Dwarf_Op *operations;
    size_t count;
    *location = (struct location){0};
    if (dwarf_frame_register(frame, reg, storage, &operations, &count) != 0)
        return REGISTER_LOCATED;
    if (!count)
        return operations ? REGISTER_UNDEFINED : REGISTER_SAME;
    *location = translate(cfi, operations, count, false);
    return REGISTER_LOCATED;
}

/* An undefined register counts as unchanged: libdw reports %rbx so in every function that leaves it alone. */
static void locate_registers(struct cfi *cfi, Dwarf_Frame *frame, struct frame_rule *rule)
{
    const struct architecture *architecture = cfi->architecture;
    for (unsigned reg = 0; reg < architecture->pc; reg++) {
        struct location location;
        bool is_sp = reg == architecture->sp;
        if (!is_sp && !rule->caller_is_interrupted && !(architecture->preserved & REGISTER_BIT(reg)))
            continue;
        if (locate(cfi, frame, (int)reg, &location) == REGISTER_LOCATED &&
            !(is_sp && location.kind == LOCATION_VALUE && location.base == REGISTER_CFA && !location.offset))
            rule_save(rule, reg, location);
    }
}

static bool is_at(const struct location *location, unsigned base, int64_t offset)
{
    return location && location->kind == LOCATION_MEMORY && location->base == base && location->offset == offset;
}

static bool shows_frame_pointer(const struct frame_rule *rule, unsigned fp)
{
    const struct location *saved = rule_saved(rule, fp);
    if (rule->cfa.kind == LOCATION_VALUE && rule->cfa.base == fp)
        return is_at(saved, REGISTER_CFA, -(int64_t)rule->cfa.offset) &&
               is_at(&rule->return_address, REGISTER_CFA, 8 - (int64_t)rule->cfa.offset);
    /* After realigning the stack, GCC pushes a copy of the return address to complete the record. */
    return is_at(saved, fp, 0);
}

static bool read_frame(struct cfi *cfi, Dwarf_Frame *frame, struct frame_rule *rule, uint64_t *start)
{
    Dwarf_Op *operations;
    size_t count;
    int return_register = dwarf_frame_info(frame, start, NULL, &rule->caller_is_interrupted);
    if (return_register < 0)
        return false;
    switch (locate(cfi, frame, return_register, &rule->return_address)) {
    case REGISTER_UNDEFINED:
        rule->kind = RULE_ROOT;
        return true;
    case REGISTER_SAME:
        if (return_register < cfi->architecture->pc)
            rule->return_address = location_value(return_register, 0);
        break;
    case REGISTER_LOCATED:
        break;
    }
    if (!rule->return_address.kind || dwarf_frame_cfa(frame, &operations, &count) != 0)
        return false;
    rule->kind = RULE_LOCATIONS;
    rule->cfa = translate(cfi, operations, count, true);
    locate_registers(cfi, frame, rule);
    /* AArch64's _dl_runtime_resolve leaves out of its frame the two words that the PLT has pushed. */
    if (is_at(&rule->return_address, REGISTER_CFA, 8) && !rule_saved(rule, cfi->architecture->sp))
        rule_save(rule, cfi->architecture->sp, location_value(REGISTER_CFA, 16));
    rule->keeps_frame_pointer = shows_frame_pointer(rule, cfi->architecture->fp);
    return rule->cfa.kind;
}

bool cfi_rule(struct cfi *cfi, enum cfi_section section, uint64_t elf_vaddr, struct frame_rule *rule, uint64_t *start)
{
    if (!cfi->was_opened[section]) {
        cfi->was_opened[section] = true;
        cfi->sections[section] = open_section(cfi, section);
    }
    Dwarf_Frame *frame;
    if (!cfi->sections[section] || dwarf_cfi_addrframe(cfi->sections[section], elf_vaddr, &frame) != 0)
        return false;
    bool is_valid = read_frame(cfi, frame, rule, start);
    free(frame);
    if (!is_valid)
        *rule = (struct frame_rule){0};
    return is_valid;
}
