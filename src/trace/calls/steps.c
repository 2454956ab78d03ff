/* The unwinder's rules, cut down to the three registers that a probe follows. */
#include "trace/calls/binaries.h"
#include "unwind/table.h"

static bool take_location(const struct architecture *architecture, const struct location *location, struct step *step,
                          enum step_part part)
{
    const unsigned registers[BASE_COUNT] = {architecture->sp, architecture->fp, architecture->link, REGISTER_CFA};
    for (unsigned base = 0; base < BASE_COUNT; base++)
        if (registers[base] == location->base && !location->addend &&
            (location->kind == LOCATION_VALUE || location->kind == LOCATION_MEMORY)) {
            step->bases[part] = base | (location->kind == LOCATION_MEMORY ? BASE_IS_LOADED : 0);
            step->offsets[part] = location->offset;
            return true;
        }
    return false;
}

static struct step step_of(const struct architecture *architecture, const struct frame_rule *rule, bool is_exact)
{
    if (!rule->is_plausible || rule->kind == RULE_ROOT)
        return (struct step){.kind = rule->is_plausible ? STACK_COMPLETE : STACK_CUT_BAD_FRAME};
    if (rule->caller_is_interrupted && !is_exact)
        return (struct step){.kind = STEP_OUT_OF_HANDLER};

    struct step step = {.kind = STEP_BY_RULE};
    const struct location *saved = rule_saved(rule, architecture->fp);
    struct location fp = saved ? *saved : location_value(architecture->fp, 0);
    bool is_followed =
        rule->kind == RULE_LOCATIONS && !rule->caller_is_interrupted && !rule_saved(rule, architecture->sp) &&
        take_location(architecture, &rule->cfa, &step, STEP_CFA) &&
        take_location(architecture, &rule->return_address, &step, STEP_RETURN) &&
        take_location(architecture, &fp, &step, STEP_FP) && (is_exact || step.bases[STEP_RETURN] & BASE_IS_LOADED);
    return is_followed ? step : (struct step){.kind = STACK_CUT_NO_UNWIND_INFO};
}

static bool is_v8_builtin(struct probed_binary *binary, uint64_t address)
{
    struct function_extent extent;
    return function_bounds_around(probed_binary_bounds(binary), address, &extent) && extent.name &&
           g_str_has_prefix(extent.name, V8_BUILTIN_PREFIX);
}

struct site probed_binary_site(struct probed_binary *binary, uint64_t address)
{
    bool is_exact = address & ADDRESS_IS_EXACT;
    const uint8_t *code = elf_image_bytes_at(binary->image, (address & ~ADDRESS_IS_EXACT) - !is_exact, &(size_t){0});
    if (!code || !binary->table->architecture)
        return (struct site){address, .step.kind = STACK_CUT_BAD_FRAME};
    if (!is_exact && is_v8_builtin(binary, address - 1))
        return (struct site){address, .step.kind = STACK_CUT_GENERATED_CODE};
    uint64_t offset = (uint64_t)(code - (const uint8_t *)g_bytes_get_data(elf_image_bytes(binary->image), NULL));
    const struct frame_rule *rule =
        unwind_table_rule(binary->table, offset + !is_exact, is_exact ? QUERY_EXACT : QUERY_RETURN_ADDRESS);
    return (struct site){address, .step = step_of(binary->table->architecture, rule, is_exact),
                         .follows_call = !is_exact && !rule->is_entered_by_return,
                         .lacks_rule = rule->kind == RULE_NONE};
}

bool step_is_at_entry(const struct step *step)
{
    if (step->kind != STEP_BY_RULE || step->bases[STEP_CFA] != BASE_SP)
        return false;
    return step->bases[STEP_RETURN] == BASE_LINK
               ? !step->offsets[STEP_CFA]
               : step->bases[STEP_RETURN] & BASE_IS_LOADED && step->offsets[STEP_CFA] == sizeof(uint64_t);
}
