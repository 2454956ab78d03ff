#include "pmu/uncore.h"

#include "pmu/formula.h"

struct chooser {
    const struct data_table *table;
    const struct pmu *pmu;
    GPtrArray *events;
};

static bool choose_event(const char *name, double *value, void *context)
{
    struct chooser *chooser = context;
    const struct pmu *pmu = chooser->pmu;
    g_autofree char *alias = pmu_read(pmu, "events/%s", name);
    g_auto(GStrv) aliases = pmu_list(pmu, "events");
    g_autofree char *terms = alias ? g_strdup(name) : NULL;
    DATA_EACH(row, chooser->table, "event") {
        /* Several spellings are for several generations, which only sysfs can tell apart. */
        if (!*aliases && words_have(row->fields[0], name) && words_glob(row->fields[1], pmu->name) && *row->fields[2] &&
            !strchr(row->fields[2], ' ')) {
            g_free(terms);
            terms = g_strdup(row->fields[2]);
        }
    }
    if (terms)
        g_ptr_array_add(chooser->events, g_strconcat(pmu->name, "/", terms, "/", NULL));
    *value = 1;
    return terms;
}

static char *group_for(const struct data_table *table, const struct pmu *pmu)
{
    VEC_EACH(row, &table->rows) {
        if (strcmp(row->kind, "event") == 0 || !words_glob(row->fields[0], pmu->name))
            continue;
        g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(g_free);
        struct formula_names names = {choose_event, .context = &(struct chooser){table, pmu, events}};
        double value;
        if (!formula_evaluate(row->fields[1], &names, &value) || !formula_evaluate(row->fields[2], &names, &value))
            continue;
        g_ptr_array_add(events, NULL);
        g_autofree char *list = g_strjoinv(",", (char **)events->pdata);
        return g_strconcat("{", list, "}", NULL);
    }
    return NULL;
}

char **uncore_groups(struct pmu_host *host)
{
    struct data_table table = {0};
    data_table_add_file(&table, "uncore");
    /* Where Intel has both kinds, the free-running counters see the same traffic again. */
    bool has_channels = false;
    g_autoptr(GStrvBuilder) groups = g_strv_builder_new();
    VEC_EACH(pmu, &pmu_host_scan(host)->pmus) {
        bool is_free_running = strstr(pmu->name, "free_running");
        g_autofree char *group = is_free_running && has_channels ? NULL : group_for(&table, pmu);
        has_channels |= group && !is_free_running;
        if (group)
            g_strv_builder_add(groups, group);
    }
    data_table_clear(&table);
    return g_strv_builder_end(groups);
}

static bool has_term(char **terms, const char *term)
{
    size_t length = strcspn(term, "=") + 1;
    for (; *terms; terms++)
        if (g_ascii_strncasecmp(*terms, term, length) == 0 &&
            g_ascii_strtoull(*terms + length, NULL, 0) == g_ascii_strtoull(term + length, NULL, 0))
            return true;
    return false;
}

static bool is_spelt(const char *spellings, const char *text)
{
    g_auto(GStrv) given = g_strsplit(text, ",", -1);
    g_auto(GStrv) list = g_strsplit(spellings, " ", -1);
    for (char **spelling = list; *spelling; spelling++) {
        g_auto(GStrv) terms = g_strsplit(*spelling, ",", -1);
        bool is_same = g_strv_length(terms) == g_strv_length(given);
        for (char **term = terms; is_same && *term; term++)
            is_same = has_term(given, *term);
        if (is_same)
            return true;
    }
    return false;
}

char *uncore_event_name(const struct data_table *uncore, char **pmu, const char *text)
{
    /* openEuler's perf has names such as uncore_hisi_ddrc.flux_rd. */
    const char *name = g_str_has_prefix(text, "uncore_hisi") && strchr(text, '.') ? strchr(text, '.') + 1 : text;
    DATA_EACH(row, uncore, "event") {
        if (!words_have(row->fields[0], name) &&
            !(*pmu && words_glob(row->fields[1], *pmu) && is_spelt(row->fields[2], text)))
            continue;
        if (!*pmu)
            *pmu = first_word(row->fields[1]);
        return first_word(row->fields[0]);
    }
    return NULL;
}
