#include "analysis/sunway_events.h"

static bool has_words(char *const *words, const char *name, const char *meaning, const char *more)
{
    for (char *const *word = words; *word; word++)
        if (!strcasestr(name, *word) && !strcasestr(meaning, *word) && !strcasestr(more, *word))
            return false;
    return true;
}

void sunway_describe_events(struct document *document, char *const *words)
{
    static const struct column event_columns[] = {{"counter", "Counter", COLUMN_PLAIN}, {"code", "Code", COLUMN_PLAIN},
                                                  {"event", "Event", COLUMN_PLAIN},     {"unit", "Unit", COLUMN_PLAIN},
                                                  {"meaning", "Meaning", COLUMN_PLAIN}, {0}};
    static const struct column metric_columns[] = {
        {"metric", "Metric", COLUMN_PLAIN}, {"sets", "Sets", COLUMN_PLAIN}, {"meaning", "Meaning", COLUMN_PLAIN}, {0}};
    struct table *events = document_add_table(document, "events", "Selectors", event_columns);
    for (const struct sunway_selector *selector = sunway_selectors(); selector->name; selector++)
        if (has_words(words, selector->name, selector->meaning, ""))
            table_add_row(events, INTEGER_VALUE(selector->counter),
                          text_value(document_text(document, "0x%02x", selector->code)), text_value(selector->name),
                          text_value(selector->unit), text_value(selector->meaning));
    struct table *metrics = document_add_table(document, "metrics", "Metrics, for --plan", metric_columns);
    VEC_EACH(metric, &sunway_model()->metrics)
        if (metric->kind && has_words(words, metric->id, metric->title, metric->sets))
            table_add_row(metrics, text_value(metric->id), text_value(metric->sets), text_value(metric->title));
}

/* A selector has no reset value, so a spare counter gets code 0. */
static unsigned code_of(const struct sunway_selector *selector)
{
    return selector ? selector->code : 0;
}

static struct value name_of(const struct sunway_selector *selector)
{
    return text_value(selector ? selector->name : NULL);
}

static struct value register_value(const struct sunway_selector *selector)
{
    return ADDRESS_VALUE((uint64_t)code_of(selector) << HL_SW_SELECTOR_SHIFT);
}

void sunway_describe_plan(struct document *document, const sunway_plan *plan)
{
    static const struct column run_columns[] = {{"run", "Run", COLUMN_PLAIN},
                                                {"selection", HL_SW_VARIABLE "=", COLUMN_PLAIN},
                                                {"counter0", "Counter 0", COLUMN_PLAIN},
                                                {"counter1", "Counter 1", COLUMN_PLAIN},
                                                {"counter2", "Counter 2", COLUMN_PLAIN},
                                                {0}};
    static const struct column register_columns[] = {{"run", "Run", COLUMN_PLAIN},
                                                     {"pcr0", "PCR0 (wcsr 5)", COLUMN_PLAIN},
                                                     {"pcr1", "PCR1 (wcsr 6)", COLUMN_PLAIN},
                                                     {"pcr2", "PCR2 (wcsr 7)", COLUMN_PLAIN},
                                                     {"pcrc", "PCRC (wcsr 8)", COLUMN_PLAIN},
                                                     {0}};
    document_add_fact(document, "runs", COUNT_VALUE(plan->count));
    vec_push(&document->headlines,
             (struct headline){"Plan",
                               document_text(document, "%zu run%s; save each one's output, then: hotlens report LOG...",
                                             plan->count, plan->count == 1 ? "" : "s, the fewest possible")});
    struct table *runs = document_add_table(document, "plan", "Runs", run_columns);
    struct table *registers = document_add_table(document, "registers", "Register values", register_columns);
    VEC_EACH(run, plan) {
        const struct sunway_selector *const *chosen = run->selectors;
        struct value number = INTEGER_VALUE(run - plan->items + 1);
        const char *selection =
            document_text(document, "0x%02x,0x%02x,0x%02x", code_of(chosen[0]), code_of(chosen[1]), code_of(chosen[2]));
        table_add_row(runs, number, text_value(selection), name_of(chosen[0]), name_of(chosen[1]), name_of(chosen[2]));
        table_add_row(registers, number, register_value(chosen[0]), register_value(chosen[1]),
                      register_value(chosen[2]), ADDRESS_VALUE(HL_SW_CONTROL));
    }
}
