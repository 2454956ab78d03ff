#include "cli/sunway.h"

#include "analysis/report.h"
#include "analysis/sunway_events.h"
#include "formats/read.h"

static bool take_selection(void *field, const char *text, GError **error)
{
    const struct sunway_selector *selectors[HL_SW_COUNTERS];
    append_word(field, text);
    return sunway_parse_selection(text, selectors, error);
}

static bool take_gigahertz(void *field, const char *text, GError **error)
{
    char *end;
    double gigahertz = g_ascii_strtod(text, &end);
    if (*end || !(gigahertz >= 0.01 && gigahertz <= 100))
        return fail_as(error, ERROR_USAGE, "'%s' is not a clock rate in GHz; write it like 1.45", text);
    *(double *)field = gigahertz * 1e9;
    return true;
}

const struct option_spec sunway_read_options[] = {
    {"lwpf-events", 0, "A,B,C", take_selection, offsetof(struct read_options, lwpf_events),
     "what a log of Sunway's first lwpf counted; once for each such log"},
    {0},
};

const struct option_spec sunway_report_options[] = {
    {"sunway-clock", 0, "GHZ", take_gigahertz, offsetof(struct report_options, sunway_clock_hz),
     "the clock rate of Sunway's compute cores"},
    {"gld-latency", 0, "CYCLES", take_count, offsetof(struct report_options, gld_latency),
     "what one of their direct loads from main memory costs"},
    {0},
};

const struct option_spec sunway_plan_options[] = {
    {"plan", 0, "NAME,...", take_words, 0,
     "with --cpu " SUNWAY_MODEL ": the fewest runs for these metrics, sets or events"},
    {0},
};

bool cpu_is_sunway(const char *name)
{
    return name && cpu_model_named(name, NULL) == sunway_model();
}

struct document *sunway_events(char *const *wanted, char *const *words, GError **error)
{
    g_autoptr(report_document) document = document_new();
    document_add_fact(document, "cpu", text_value(SUNWAY_MODEL));
    if (!wanted) {
        sunway_describe_events(document, words);
        return g_steal_pointer(&document);
    }
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)wanted);
    g_strv_builder_addv(builder, (const char **)words);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    sunway_plan plan = {0};
    if (!sunway_make_plan(names, &plan, error))
        return NULL;
    sunway_describe_plan(document, &plan);
    vec_clear(&plan);
    return g_steal_pointer(&document);
}
