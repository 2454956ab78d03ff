#include "pmu/presets.h"

#include "base/error.h"
#include "pmu/catalog.h"

#define OWN_RATE "freq=999"

enum role_field {
    ROLE_ID,
    ROLE_TITLE,
    ROLE_EVENTS,
    ROLE_OTHER_NAMES,
};

static const struct data_table *sampling_table(void)
{
    static struct data_table table;
    if (!table.rows.count)
        data_table_add_file(&table, "sampling");
    return &table;
}

static bool lists_event(const char *events, const char *name)
{
    g_autofree char *bare = g_strdelimit(g_strdup(events), ":", ' ');
    return strcmp(name, "pp") != 0 && words_have(bare, name);
}

/* "cpu_core/cycles,period=9/u" and "cycles:pp" are both "cycles". */
enum event_role event_role(const char *name)
{
    g_auto(GStrv) words = g_strsplit_set(name, "/,:=", -1);
    enum event_role role = 0;
    DATA_EACH(row, sampling_table(), "role") {
        for (char **word = words; *word; word++)
            if (**word &&
                (lists_event(row->fields[ROLE_EVENTS], *word) || words_have(row->fields[ROLE_OTHER_NAMES], *word)))
                return role;
        role++;
    }
    return ROLE_UNKNOWN;
}

static const struct data_row *find_preset(const char *text)
{
    g_autofree char *name = g_strndup(text, strcspn(text, ":"));
    return data_find(sampling_table(), "preset", name);
}

bool is_preset(const char *text)
{
    const char *modifiers = text + strcspn(text, ":");
    /* tlb:tlb_flush is a tracepoint. */
    return find_preset(text) && !modifiers[strspn(modifiers, ":ukh")];
}

static bool is_there(struct pmu_host *host, const char *text, bool (*opens)(const struct event_spec *))
{
    g_auto(event_list) events = {0};
    if (!event_list_parse(host, text, NULL, &events, NULL))
        return false;
    VEC_EACH(event, &events)
        if (event->absence || (opens && !opens(event)))
            return false;
    return true;
}

static char *choose_event(struct pmu_host *host, const char *candidates, const char *modifiers,
                          bool (*opens)(const struct event_spec *))
{
    g_auto(GStrv) names = g_strsplit(candidates, " ", -1);
    for (char **name = names; *name; name++) {
        g_autofree char *text = **name ? event_name_with_modifier(*name, modifiers) : NULL;
        if (text && is_there(host, text, opens))
            return g_steal_pointer(&text);
    }
    return NULL;
}

bool preset_expand(struct pmu_host *host, const char *text, bool has_period, bool (*opens)(const struct event_spec *),
                   struct preset_choice *choice, GError **error)
{
    if (!pmu_host_scan(host)->core_count)
        return fail(error, "cannot sample %s: " NO_PMU_CAUSE "; hotlens count can simulate caches and branches", text);
    const char *modifiers = strchr(text, ':') ? strchr(text, ':') + 1 : "";
    g_auto(GStrv) roles = g_strsplit(find_preset(text)->fields[1], " ", -1);
    size_t found = 0;
    for (char **id = roles; *id; id++) {
        const struct data_row *role = data_find(sampling_table(), "role", *id);
        g_autofree char *event = id == roles && has_period
                                     ? g_strdup_printf("%s/" OWN_RATE "/%s", role->fields[ROLE_EVENTS], modifiers)
                                     : choose_event(host, role->fields[ROLE_EVENTS], modifiers, opens);
        found += event && id != roles;
        if (!event)
            g_ptr_array_add(choice->lacking, g_strdup(role->fields[ROLE_TITLE]));
        else if (!g_ptr_array_find_with_equal_func(choice->events, event, g_str_equal, NULL))
            g_ptr_array_add(choice->events, g_steal_pointer(&event));
    }
    return found ||
           fail(error, "cannot sample %s: this CPU has none of its events; hotlens events lists those that it has",
                text);
}
