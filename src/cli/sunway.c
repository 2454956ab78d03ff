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
    OPTION_HEADING("Sunway"),
    {"lwpf-events", 0, "A,B,C", take_selection, offsetof(struct read_options, lwpf_events),
     .help = "what a log of Sunway's first lwpf counted; once for each such log"},
    {0},
};

const struct option_spec sunway_report_options[] = {
    {"sunway-clock", 0, "GHZ", take_gigahertz, offsetof(struct report_options, sunway_clock_hz),
     .help = "the clock rate of Sunway's compute cores"},
    {"gld-latency", 0, "CYCLES", take_count, offsetof(struct report_options, gld_latency),
     .help = "what one of their direct loads from main memory costs"},
    {0},
};

const struct option_spec sunway_plan_options[] = {
    {"plan", 0, "NAME,...", take_words, 0,
     .help = "with --cpu " SUNWAY_MODEL ": the fewest runs for these metrics, sets or events"},
    {0},
};

bool cpu_is_sunway(const char *name)
{
    return name && cpu_model_named(name, NULL) == sunway_model();
}

static bool keep_tables(struct document *document, char *const *tables, GError **error)
{
    const char *const *asked = (const char *const *)tables;
    const struct table *first = document->tables->pdata[0];
    const struct table *second = document->tables->pdata[1];
    if (!report_check_ids(tables, (const char *[]){first->id, second->id, "all", NULL}, error))
        return false;
    for (unsigned i = document->tables->len; asked && !g_strv_contains(asked, "all") && i-- > 0;)
        if (!g_strv_contains(asked, ((const struct table *)document->tables->pdata[i])->id))
            g_ptr_array_remove_index(document->tables, i);
    return true;
}

bool sunway_events(struct document *document, const char *cpu, char **const wanted[3], char *const *words,
                   char *const *tables, GError **error)
{
    if (!cpu_is_sunway(cpu))
        return fail_as(error, ERROR_USAGE, "--plan is for --cpu " SUNWAY_MODEL "; for other cores, use -M");
    g_auto(GStrv) names = NULL;
    for (size_t i = 0; i < 3; i++)
        for (char **name = wanted[i]; name && *name; name++)
            take_words(&names, *name, NULL);
    if (!names) {
        sunway_describe_events(document, words);
        return keep_tables(document, tables, error);
    }
    for (char *const *word = words; *word; word++)
        take_words(&names, *word, NULL);
    sunway_plan plan = {0};
    if (!sunway_make_plan(names, &plan, error))
        return false;
    sunway_describe_plan(document, &plan);
    vec_clear(&plan);
    return keep_tables(document, tables, error);
}
