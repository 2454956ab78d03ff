#include "cli/commands.h"
#include "cli/page_output.h"
#include "cli/sunway.h"
#include "pmu/catalog.h"
#include "pmu/event_list.h"
#include "pmu/metric_plan.h"
#include "pmu/uncore.h"

#include <inttypes.h>
#include <math.h>

struct events_settings {
    const char *cpu;
    char **events, **metrics, **tables, **plan;
    struct presentation presentation;
};

static void events_settings_clear(struct events_settings *settings)
{
    g_strfreev(settings->events);
    g_strfreev(settings->metrics);
    g_strfreev(settings->tables);
    g_strfreev(settings->plan);
}

typedef struct events_settings events_settings;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(events_settings, events_settings_clear)

#define FIELD(name) offsetof(struct events_settings, name)

static const struct option_spec events_options[] = {
    {"cpu", 0, "MODEL", take_text, FIELD(cpu),
     .help = "for this core instead of this machine; a wrong name lists them"},
    {"event", 'e', "EVENT,...", take_events, FIELD(events), .help = "show how this machine encodes these events"},
    {"metrics", 'M', "SET,...", take_words, FIELD(metrics),
     .help = "show the groups of events that these metrics need"},
    {"table", 0, "ID,...", take_words, FIELD(tables), .help = "events (the default), metrics or sets"},
    {0},
};

struct listing {
    struct document *document;
    const struct cpu_model *model;
    bool is_for_host;
    char **words; /* that each row must hold */
};

static struct value kept(const struct listing *listing, const char *text)
{
    return text_value(text && *text ? document_text(listing->document, "%s", text) : NULL);
}

typedef const char *row_texts[5]; /* as many as the widest table has */

static void add_row_if_wanted(const struct listing *listing, struct table *table, const row_texts texts)
{
    size_t count = MIN(table->column_count, sizeof(row_texts) / sizeof *texts);
    g_autoptr(GString) all = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(all, "%s ", texts[i] ? texts[i] : "");
    g_autofree char *row = name_folded(all->str);
    for (char **word = listing->words; *word; word++) {
        g_autofree char *wanted = name_folded(*word);
        if (!strstr(row, wanted) && !words_glob(*word, texts[0]))
            return;
    }
    for (size_t i = 0; i < count; i++)
        vec_push(&table->cells, kept(listing, texts[i]));
}

static bool list_events(const struct listing *listing, GError **error)
{
    static const struct column columns[] = {
        {"event", "Event", COLUMN_NAME},           {"aliases", NULL, COLUMN_PLAIN},     {"source", NULL, COLUMN_GROUP},
        {"encoding", "Encoding", COLUMN_OPTIONAL}, {"meaning", "Meaning", COLUMN_NAME}, {0}};
    struct table *table = document_add_table(listing->document, "events", "Events", columns);
    g_autoptr(event_catalog) catalog = listing->is_for_host ? catalog_of_host(pmu_this_host(), *listing->words)
                                                            : catalog_of_model(listing->model, *listing->words);
    VEC_EACH(entry, &catalog->entries)
        add_row_if_wanted(listing, table,
                          (row_texts){entry->name, entry->aliases, entry->source, entry->encoding, entry->meaning});
    if (listing->is_for_host && !pmu_this_host()->core_count)
        document_add_finding(listing->document, "no_hardware_counters", SEVERITY_INFO, "No hardware events are listed",
                             NO_PMU_CAUSE, "--cpu MODEL lists a core's; " NO_PMU_CURE);
    if (table->cells.count || !*listing->words)
        return true;
    g_autofree char *owner = listing->is_for_host ? catalog_owner_of(*listing->words) : NULL;
    g_autofree char *nearest = catalog_nearest(pmu_this_host(), *listing->words);
    if (owner)
        return fail(error, "%s is an event of %s, not of this machine; --cpu MODEL lists a core's", *listing->words,
                    owner);
    return nearest && !names_match(nearest, *listing->words)
               ? fail(error, "no event matches; did you mean %s?", nearest)
               : fail(error, "no event matches");
}

static void list_metrics(const struct listing *listing)
{
    static const struct column columns[] = {{"metric", "Metric", COLUMN_NAME},
                                            {"sets", "Sets", COLUMN_OPTIONAL},
                                            {"title", "Meaning", COLUMN_NAME},
                                            {"formula", NULL, COLUMN_PLAIN},
                                            {0}};
    struct table *table = document_add_table(listing->document, "metrics", "Metrics", columns);
    VEC_EACH(metric, &listing->model->metrics)
        if (metric->kind && *metric->formula)
            add_row_if_wanted(listing, table, (row_texts){metric->id, metric->sets, metric->title, metric->formula});
}

static void list_sets(const struct listing *listing)
{
    static const struct column columns[] = {{"set", "Set", COLUMN_PLAIN}, {"meaning", "Meaning", COLUMN_NAME}, {0}};
    struct table *table = document_add_table(listing->document, "sets", "Sets for stat -M", columns);
    DATA_EACH(row, &listing->model->table, "set")
        add_row_if_wanted(listing, table, (row_texts){row->fields[0], row->fields[2]});
}

static bool list_tables(const struct listing *listing, char **tables, GError **error)
{
    const char *const *asked = (const char *const *)tables;
    if (!report_check_ids(tables, (const char *[]){"events", "metrics", "sets", "all", NULL}, error))
        return false;
    bool takes_all = asked && g_strv_contains(asked, "all");
    if ((!asked || takes_all || g_strv_contains(asked, "events")) && !list_events(listing, error))
        return false;
    if (takes_all || (asked && g_strv_contains(asked, "metrics")))
        list_metrics(listing);
    if (takes_all || (asked && g_strv_contains(asked, "sets")))
        list_sets(listing);
    return true;
}

/* Under a name that any perf takes: perf's own for a generic event, or the raw code. */
static void add_portable_names(const struct listing *listing, const struct metric_plan *plan)
{
    static const struct column columns[] = {{"group", "Group", COLUMN_PLAIN},
                                            {"event", "Event", COLUMN_NAME},
                                            {"perf_event", "For perf", COLUMN_PLAIN},
                                            {0}};
    struct table *table = document_add_table(listing->document, "groups", "Groups", columns);
    g_autoptr(GString) list = g_string_new(NULL);
    VEC_EACH(group, &plan->groups) {
        VEC_EACH(event, &group->events) {
            const struct model_event *known = cpu_model_event(listing->model, *event);
            bool is_raw = known && names_match(known->name, *event) && !words_have(known->encoding, "fixed");
            const char *name =
                is_raw ? document_text(listing->document, "r%" PRIx64, known->code) : kept(listing, *event).text;
            table_add_row(table, INTEGER_VALUE(group - plan->groups.items + 1), kept(listing, *event),
                          text_value(name));
            g_string_append_printf(list, "%s%s", event > group->events.items ? "," : list->len ? ",{" : "{", name);
        }
        g_string_append_c(list, '}');
    }
    document_add_fact(listing->document, "perf_events", kept(listing, list->str));
    document_add_finding(
        listing->document, "count_elsewhere", SEVERITY_INFO, "perf can take these counts on such a machine", NULL,
        document_text(listing->document, "perf stat -o counts.txt -e '%s' CMD; hotlens report --cpu %s counts.txt",
                      list->str, listing->model->name));
}

static bool plan_metrics(const struct listing *listing, struct events_settings *settings, GError **error)
{
    struct pmu_host *host = pmu_this_host();
    bool has_smt = listing->is_for_host && pmu_host_has_smt(host);
    /* Any width will do: it does not change the events. */
    struct metric_request request = {listing->model, {1, has_smt, 0, NAN}, .names = settings->metrics};
    g_auto(metric_plan) plan = {0};
    if (!metric_plan_make(&request, &plan, error))
        return false;
    if (plan.impossible.count)
        return fail(error, "there is no formula for %s on %s", plan.impossible.items[0], listing->model->title);
    if (plan.groups.count)
        add_portable_names(listing, &plan);
    g_auto(GStrv) groups = plan.wants_bandwidth ? uncore_groups(host) : NULL;
    for (char **group = groups; group && *group; group++)
        append_word(&settings->events, *group);
    return !groups || *groups || fail(error, "this machine has no memory controller or L3 PMU that hotlens knows");
}

static bool show_encodings(const struct listing *listing, char **texts, GError **error)
{
    static const struct column columns[] = {
        {"event", "Event", COLUMN_NAME},      {"type", "Type", COLUMN_PLAIN},       {"config", "Config", COLUMN_PLAIN},
        {"config1", "Config1", COLUMN_PLAIN}, {"config2", "Config2", COLUMN_PLAIN}, {"group", "Group", COLUMN_PLAIN},
        {"cpus", "CPUs", COLUMN_PLAIN},       {"problem", "Problem", COLUMN_PROSE}, {0}};
    g_auto(event_list) events = {0};
    for (char **text = texts; *text; text++)
        if (!event_list_parse(pmu_this_host(), *text, NULL, &events, error))
            return false;
    struct table *table = document_add_table(listing->document, "encodings", "Encodings", columns);
    VEC_EACH(event, &events) {
        const struct perf_event_attr *attr = &event->attr;
        bool is_encoded = !event->absence && !event->is_tool;
        g_autoptr(GString) cpus = g_string_new(NULL);
        for (size_t i = 0; event->cpus && i < event->cpus->count; i++)
            g_string_append_printf(cpus, "%s%u", i ? "," : "", event->cpus->items[i]);
        table_add_row(table, kept(listing, event->name), is_encoded ? INTEGER_VALUE(attr->type) : NULL_VALUE,
                      is_encoded ? ADDRESS_VALUE(attr->config) : NULL_VALUE,
                      attr->config1 ? ADDRESS_VALUE(attr->config1) : NULL_VALUE,
                      attr->config2 ? ADDRESS_VALUE(attr->config2) : NULL_VALUE,
                      event->group ? INTEGER_VALUE(event->group) : NULL_VALUE, kept(listing, cpus->str),
                      kept(listing, event->absence));
    }
    return true;
}

int cmd_events(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens events [OPTION...] [WORD...]",
        .description =
            "Lists the events that -e takes, with their meanings. Each WORD must be in the name or meaning,\n"
            "or be a pattern that the name matches. Only a search lists tracepoints and libpfm4's names."};
    g_auto(events_settings) settings = {0};
    const struct option_group groups[] = {{events_options, &settings},
                                          {sunway_plan_options, &settings.plan},
                                          {format_options, &settings.presentation.format},
                                          {page_options, &settings.presentation},
                                          {0}};
    char **words = options_parse(&usage, groups, argc, argv, error);
    struct pmu_host *host = pmu_this_host();
    if (!words || (settings.cpu && !(host->model = cpu_model_named(settings.cpu, error))))
        return 0;

    g_autoptr(report_document) document = document_new();
    struct listing listing = {document, pmu_host_model(host), !settings.cpu, words};
    document_add_fact(document, "core", text_value(listing.model->name));
    vec_push(&document->headlines, (struct headline){"Core", listing.model->title});
    if (settings.plan || cpu_is_sunway(settings.cpu)) {
        char **wanted[] = {settings.plan, settings.metrics, settings.events};
        if (!sunway_events(document, settings.cpu, wanted, words, settings.tables, error))
            return 0;
    } else if ((settings.metrics && !plan_metrics(&listing, &settings, error)) ||
               (settings.events && !show_encodings(&listing, settings.events, error)) ||
               (!settings.metrics && !settings.events && !list_tables(&listing, settings.tables, error))) {
        return 0;
    }
    report_deliver(document, NULL, &settings.presentation, NULL, stdout, error);
    return 0;
}
