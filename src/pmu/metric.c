#include "pmu/metric.h"

#include "pmu/event.h"
#include "pmu/formula.h"

#include <inttypes.h>
#include <math.h>

static bool value_of(const char *name, double *value, void *context)
{
    const struct metric_source *source = context;
    const struct core_facts *facts = &source->facts;
    *value = strcmp(name, "slots_per_cycle") == 0    ? facts->slots_per_cycle
             : strcmp(name, "smt_on") == 0           ? facts->smt_on
             : strcmp(name, "whole_cpus") == 0       ? facts->whole_cpus
             : strcmp(name, "installed_memory") == 0 ? facts->installed_memory
                                                     : NAN;
    if (!isnan(*value))
        return true;
    const struct model_metric *metric = cpu_model_metric(source->model, name);
    if (!metric)
        return source->event_value(name, value, source->context);
    return metric->kind ? source->metric_value(metric, value, source->context)
                        : metric_evaluate(source, metric->formula, value);
}

bool metric_evaluate(const struct metric_source *source, const char *formula, double *value)
{
    return formula_evaluate(formula, &(struct formula_names){value_of, (void *)source, source->trail_length}, value);
}

/* A file does not carry its PMU's format, but the core PMUs of the models agree on these terms. */
static bool code_of_terms(const char *text, uint64_t *code)
{
    static const struct {
        const char *name;
        unsigned shift;
    } fields[] = {{"config", 0}, {"event", 0}, {"umask", 8}, {"edge", 18}, {"any", 21}, {"inv", 23}, {"cmask", 24}};
    g_auto(GStrv) terms = g_strsplit(text, ",", -1);
    bool has_umask = strstr(text, "umask=");
    *code = 0;
    for (char **term = terms; *term; term++) {
        char *number = *term;
        const char *name = strsep(&number, "=");
        uint64_t value = number ? g_ascii_strtoull(number, NULL, 0) : 1;
        size_t i = 0;
        while (i < G_N_ELEMENTS(fields) && !names_match(fields[i].name, name))
            i++;
        if (i == G_N_ELEMENTS(fields) && !words_have("period freq metric-id", name))
            return false;
        if (has_umask && names_match(name, "event")) /* AMD keeps the upper bits apart */
            value = (value & 0xff) | value >> 8 << 32;
        *code |= i < G_N_ELEMENTS(fields) ? value << fields[i].shift : 0;
    }
    return true;
}

char *metric_event_key(const struct cpu_model *model, const char *name)
{
    struct perf_event_attr attr = {0};
    uint64_t code;
    bool is_generic = event_parse_name(name, &attr);
    if (is_generic && attr.type == PERF_TYPE_RAW)
        code = attr.config;
    else if (is_generic || !strchr(name, '=') || !code_of_terms(name, &code)) {
        g_autofree char *usual = is_generic ? event_name(&attr) : g_strdup(name);
        const struct model_event *known = cpu_model_event(model, usual);
        return name_folded(known ? known->name : usual);
    }
    const struct model_event *known = cpu_model_event_with_code(model, code);
    return known ? name_folded(known->name) : g_strdup_printf("r%" PRIx64, code);
}
