#include "pmu/sunway.h"

#include "base/error.h"
#include "pmu/formula.h"

const struct cpu_model *sunway_model(void)
{
    static const struct cpu_model *model;
    if (!model)
        model = cpu_model_named(SUNWAY_MODEL, NULL);
    return model;
}

const struct sunway_selector *sunway_selectors(void)
{
    static VEC(struct sunway_selector) selectors;
    if (selectors.count)
        return selectors.items;
    DATA_EACH(row, &sunway_model()->table, "selector") {
        const char *const *fields = row->fields;
        vec_push(&selectors, (struct sunway_selector){.name = fields[0],
                                                      .title = fields[0] + strlen("PC0_"),
                                                      .event = *fields[4] ? fields[4] : fields[0],
                                                      .counter = (unsigned)(fields[0][strlen("PC")] - '0'),
                                                      .code = (unsigned)g_ascii_strtoull(fields[1], NULL, 16),
                                                      .unit = fields[2],
                                                      .meaning = fields[3]});
    }
    vec_push(&selectors, (struct sunway_selector){0});
    return selectors.items;
}

const struct sunway_selector *sunway_selector_with_code(unsigned counter, unsigned code)
{
    for (const struct sunway_selector *selector = sunway_selectors(); selector->name; selector++)
        if (selector->counter == counter && selector->code == code)
            return selector;
    return NULL;
}

const struct sunway_selector *sunway_selector_named(unsigned counter, const char *name)
{
    guint64 code;
    if (g_ascii_strncasecmp(name, "0x", 2) == 0 &&
        g_ascii_string_to_unsigned(name + 2, 16, 0, HL_SW_LAST_SELECTOR, &code, NULL))
        return sunway_selector_with_code(counter, (unsigned)code);
    for (const struct sunway_selector *selector = sunway_selectors(); selector->name; selector++)
        if (selector->counter == counter && (names_match(selector->name, name) || names_match(selector->title, name)))
            return selector;
    return NULL;
}

bool sunway_names_cycles(const char *name)
{
    return words_have(SUNWAY_CYCLES " cycle tc rpcc pc3_cycle", name);
}

bool sunway_parse_selection(const char *text, const struct sunway_selector *selectors[HL_SW_COUNTERS], GError **error)
{
    g_auto(GStrv) names = g_strsplit(text, ",", -1);
    if (g_strv_length(names) != HL_SW_COUNTERS)
        return fail_as(error, ERROR_USAGE, "give the events of counters 0, 1 and 2, such as CNT_INST,CYC_1INST,0x01");
    for (unsigned counter = 0; counter < HL_SW_COUNTERS; counter++) {
        selectors[counter] = sunway_selector_named(counter, g_strstrip(names[counter]));
        if (!selectors[counter])
            return fail_as(error, ERROR_USAGE, "counter %u has no event '%s'; hotlens events --cpu %s lists them",
                           counter, names[counter], SUNWAY_MODEL);
    }
    return true;
}

struct visitor {
    void (*visit)(const char *name, void *context);
    void *context;
};

static bool visit_name(const char *name, double *value, void *context)
{
    const struct visitor *visitor = context;
    visitor->visit(name, visitor->context);
    *value = 1;
    return true;
}

void sunway_each_name(const char *formula, void (*visit)(const char *name, void *context), void *context)
{
    struct visitor visitor = {visit, context};
    double unused;
    formula_evaluate(formula, &(struct formula_names){visit_name, .context = &visitor}, &unused);
}
