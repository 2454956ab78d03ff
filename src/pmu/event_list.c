#include "pmu/event_list.h"

#include "base/error.h"
#include "pmu/catalog.h"
#include "pmu/event.h"
#include "pmu/libpfm.h"

#include <glob.h>
#include <linux/hw_breakpoint.h>

struct parser {
    struct pmu_host *host;
    struct perf_event_attr base;
    event_list *events;
    const char *text; /* of the event at hand */
    struct event_parts parts;
};

/* Takes `name`. The result is valid until the next is added. */
static struct event_spec *add(struct parser *parser, const struct pmu *pmu, char *name)
{
    struct event_spec event = {name, parser->base, pmu, .scale = 1};
    if (pmu) {
        event.attr.type = pmu->type;
        bool is_everywhere = !pmu->cpus.count || (pmu->is_core && parser->host->core_count == 1);
        event.cpus = is_everywhere ? NULL : &pmu->cpus;
    }
    if (pmu && !pmu->is_core)
        event.attr.exclude_guest = 0; /* most of them refuse every exclusion */
    vec_push(parser->events, event);
    return &parser->events->items[parser->events->count - 1];
}

/* Takes `cause`. */
static bool mark_absent(struct event_spec *event, char *cause, const char *cure)
{
    g_free(event->absence);
    g_free(event->cure);
    event->absence = cause;
    event->cure = g_strdup(cure);
    return true;
}

static bool add_absent(struct parser *parser, char *cause, const char *cure)
{
    return mark_absent(add(parser, NULL, g_strdup(parser->text)), cause, cure);
}

static char *name_on(const struct parser *parser, const struct pmu *pmu)
{
    const struct event_parts *parts = &parser->parts;
    return g_strconcat(pmu->name, "/", parts->name, "/", parts->modifiers, NULL);
}

static bool apply_terms(struct parser *parser, struct event_spec *event, const char *terms, GError **error);

static char *sysfs_alias(const struct pmu *pmu, const char *name, const char *ending)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    char *text = *name ? pmu_read(pmu, "events/%s%s", name, ending) : NULL;
    return text || !*name ? text : pmu_read(pmu, "events/%s%s", lower, ending);
}

static const struct model_event *model_event_on(const struct parser *parser, const struct pmu *pmu, const char *name)
{
    bool has_model = pmu->is_core && strcmp(pmu->name, "cpu_atom") != 0;
    return has_model ? cpu_model_event(pmu_host_model(parser->host), name) : NULL;
}

static bool has_event(const struct parser *parser, const struct pmu *pmu, const char *name)
{
    g_autofree char *alias = sysfs_alias(pmu, name, "");
    return alias || model_event_on(parser, pmu, name);
}

static bool encode_by_libpfm(const struct parser *parser, const char *name, struct libpfm_code *code)
{
    const char *core;
    return pmu_host_uses_libpfm(parser->host, &core) && libpfm_encode(core, name, code);
}

/* Fails with ERROR_NOT_FOUND if the event's PMU knows no such name. */
static bool apply_name(struct parser *parser, struct event_spec *event, const char *name, GError **error)
{
    const struct pmu *pmu = event->pmu;
    struct perf_event_attr generic;
    if (event_parse_name(name, &generic) && (generic.type == PERF_TYPE_RAW || pmu->is_core) &&
        generic.type != PERF_TYPE_SOFTWARE) {
        bool names_pmu = generic.type != PERF_TYPE_RAW && parser->host->core_count > 1;
        event->attr.config = generic.config | (names_pmu ? (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT : 0);
        event->attr.type = generic.type == PERF_TYPE_RAW ? pmu->type : generic.type;
        return true;
    }
    const struct model_event *known = model_event_on(parser, pmu, name);
    g_autofree char *alias = sysfs_alias(pmu, name, "");
    if (!alias && known && known->needs_listing) {
        g_auto(GStrv) spellings = g_strsplit(known->names, " ", -1);
        for (char **spelling = spellings; *spelling && !alias; spelling++)
            alias = sysfs_alias(pmu, *spelling, "");
    }
    if (alias) {
        g_autofree char *scale = sysfs_alias(pmu, name, ".scale");
        event->scale = scale ? g_ascii_strtod(scale, NULL) : 1;
        g_free(event->unit);
        event->unit = sysfs_alias(pmu, name, ".unit");
        return apply_terms(parser, event, alias, error);
    }
    struct libpfm_code code;
    if (!known && pmu->is_core && encode_by_libpfm(parser, name, &code)) {
        event->attr.config = code.config;
        event->attr.config1 = code.config1;
        return true;
    }
    if (!known)
        return fail_as(error, ERROR_NOT_FOUND, "%s has no event or term '%s'", pmu->name, name);
    event->attr.config = known->code;
    return !known->needs_listing || mark_absent(event, g_strdup_printf("%s does not implement it", pmu->name),
                                                "hotlens events lists those that it has");
}

static bool apply_number(struct event_spec *event, const char *term, const char *text, GError **error)
{
    guint64 value;
    bool is_hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
    if (!g_ascii_string_to_unsigned(text + (is_hex ? 2 : 0), is_hex ? 16 : 10, 0, UINT64_MAX, &value, NULL))
        return fail_as(error, ERROR_USAGE, "%s=%s is not a number", term, text);
    if (strcmp(term, "period") != 0 && strcmp(term, "freq") != 0)
        return event->pmu ? pmu_set_term(event->pmu, term, value, &event->attr, error)
                          : fail_as(error, ERROR_USAGE, "its terms are period, freq and name, not %s", term);
    event->has_own_rate = true;
    event->attr.freq = *term == 'f';
    event->attr.sample_period = value;
    return value || fail_as(error, ERROR_USAGE, "%s must be above 0", term);
}

static bool apply_term(struct parser *parser, struct event_spec *event, char *term, GError **error)
{
    char *value = term;
    term = g_strstrip(strsep(&value, "="));
    if (value && strcmp(term, "name") == 0) {
        g_free(event->name);
        event->name = g_strstrip(g_strdelimit(g_strdup(value), "'\"", ' '));
        return true;
    }
    /* In an alias, '?' stands for a value that the user adds. */
    if (!*term || strcmp(term, "metric-id") == 0 || g_strcmp0(value, "?") == 0)
        return true;
    if (value)
        return apply_number(event, term, g_strstrip(value), error);
    if (!event->pmu)
        return apply_number(event, term, "1", error);
    return pmu_set_term(event->pmu, term, 1, &event->attr, NULL) || apply_name(parser, event, term, error);
}

static bool apply_terms(struct parser *parser, struct event_spec *event, const char *terms, GError **error)
{
    g_auto(GStrv) list = g_strsplit(terms ? terms : "", ",", -1);
    for (char **term = list; *term; term++) {
        g_autoptr(GError) problem = NULL;
        if (apply_term(parser, event, *term, &problem))
            continue;
        g_autofree char *hint = problem->code == ERROR_NOT_FOUND ? catalog_hint_for_term(event->pmu, *term) : NULL;
        return fail_as(error, ERROR_USAGE, "%s%s", problem->message, hint ? hint : "");
    }
    return true;
}

/* On each core PMU, and on any other that has the name. */
static bool add_named(struct parser *parser, GError **error)
{
    const struct event_parts *parts = &parser->parts;
    struct perf_event_attr generic;
    bool is_generic = event_parse_name(parts->name, &generic);
    if (is_generic && (generic.type == PERF_TYPE_SOFTWARE || !pmu_host_scan(parser->host)->core_count)) {
        struct event_spec *event = add(parser, NULL, g_strdup(parser->text));
        event->attr.type = generic.type;
        event->attr.config = generic.config;
        return apply_terms(parser, event, parts->terms, error);
    }
    size_t first = parser->events->count;
    VEC_EACH(pmu, &pmu_host_scan(parser->host)->pmus) {
        bool is_on_cores = parser->events->count > first && parser->events->items[first].pmu->is_core;
        if (pmu->is_core ? !is_generic && !has_event(parser, pmu, parts->name)
                         : is_generic || is_on_cores || !has_event(parser, pmu, parts->name))
            continue;
        bool is_only_core = pmu->is_core && parser->host->core_count == 1;
        struct event_spec *event = add(parser, pmu, is_only_core ? g_strdup(parser->text) : name_on(parser, pmu));
        if (!apply_name(parser, event, parts->name, error) || !apply_terms(parser, event, parts->terms, error))
            return false;
    }
    if (parser->events->count > first || !parser->host->core_count ||
        !encode_by_libpfm(parser, parts->name, &(struct libpfm_code){0}))
        return true;
    struct event_spec *event = add(parser, parser->host->pmus.items, g_strdup(parser->text));
    return apply_name(parser, event, parts->name, error) && apply_terms(parser, event, parts->terms, error);
}

static bool add_unknown(struct parser *parser, const char *name, GError **error)
{
    g_autofree char *owner = catalog_owner_of(name);
    if (!pmu_host_scan(parser->host)->core_count && (owner || encode_by_libpfm(parser, name, &(struct libpfm_code){0})))
        return add_absent(parser, g_strdup(NO_PMU_CAUSE), NO_PMU_CURE);
    if (owner)
        return add_absent(parser, g_strdup_printf("it is an event of %s, not of this machine", owner),
                          "hotlens events lists those that it has");
    g_autofree char *nearest = catalog_nearest(parser->host, name);
    return nearest ? fail_as(error, ERROR_USAGE, "unknown event; did you mean %s?", nearest)
                   : fail_as(error, ERROR_USAGE, "unknown event; hotlens events lists them");
}

static bool add_on_pmus(struct parser *parser, GError **error)
{
    struct event_parts *parts = &parser->parts;
    const struct pmu *exact = pmu_host_find(parser->host, parts->pmu);
    size_t first = parser->events->count;
    VEC_EACH(pmu, &parser->host->pmus) {
        bool is_meant =
            exact ? pmu == exact
                  : pmu_name_matches(pmu->name, parts->pmu) || (pmu->is_core && strcmp(parts->pmu, "cpu") == 0);
        if (is_meant && !apply_terms(parser, add(parser, pmu, exact ? g_strdup(parser->text) : name_on(parser, pmu)),
                                     parts->name, error))
            return false;
    }
    if (parser->events->count > first)
        return true;

    /* As in l1d_cache/period=9973/. */
    g_autofree char *written = g_steal_pointer(&parts->pmu);
    parts->terms = parts->name;
    parts->name = g_strdup(written);
    if (!add_named(parser, error) || parser->events->count > first)
        return !*error;
    if (!parser->host->core_count && words_glob("cpu cpu_* armv*", written))
        return add_absent(parser, g_strdup(NO_PMU_CAUSE), NO_PMU_CURE);
    g_autofree char *cure = catalog_hint_for_pmu(parser->host, written);
    return add_absent(parser, g_strdup_printf("this machine has no PMU called %s", written), cure);
}

static bool add_tracepoints(struct parser *parser, GError **error)
{
    const struct event_parts *parts = &parser->parts;
    g_autofree char *folder = pmu_host_tracefs(parser->host);
    if (!folder)
        return add_absent(parser, g_strdup("tracefs is not mounted, or not readable by this user"),
                          "run as root, after mount -t tracefs tracefs /sys/kernel/tracing if needed");
    g_autofree char *pattern = g_strdup_printf("%s/%s/%s/id", folder, parts->pmu, parts->name);
    glob_t found = {0};
    g_autofree char *name = g_strconcat(parts->pmu, ":", parts->name, NULL);
    bool is_added = glob(pattern, 0, NULL, &found) == 0 || add_unknown(parser, name, error);
    for (size_t i = 0; is_added && i < found.gl_pathc; i++) {
        g_auto(GStrv) names = g_strsplit(found.gl_pathv[i] + strlen(folder) + 1, "/", -1);
        struct event_spec *event = add(
            parser, NULL, g_strconcat(names[0], ":", names[1], *parts->modifiers ? ":" : "", parts->modifiers, NULL));
        g_autofree char *id = NULL;
        if (!g_file_get_contents(found.gl_pathv[i], &id, NULL, NULL))
            mark_absent(event, g_strdup("this user may not read its id in tracefs"), "run as root");
        event->attr.type = PERF_TYPE_TRACEPOINT;
        event->attr.config = id ? g_ascii_strtoull(id, NULL, 10) : 0;
        is_added = apply_terms(parser, event, parts->terms, error);
    }
    globfree(&found);
    return is_added;
}

static bool add_breakpoint(struct parser *parser, GError **error)
{
    struct perf_event_attr *attr = &add(parser, NULL, g_strdup(parser->text))->attr;
    char *rest;
    attr->type = PERF_TYPE_BREAKPOINT;
    attr->bp_addr = g_ascii_strtoull(parser->parts.name, &rest, 0);
    uint64_t length = *rest == '/' ? g_ascii_strtoull(rest + 1, &rest, 0) : 0;
    const char *access = *rest == ':' ? rest + 1 : *rest ? rest : "rw";
    attr->bp_type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) | (strchr(access, 'w') ? HW_BREAKPOINT_W : 0) |
                    (strchr(access, 'x') ? HW_BREAKPOINT_X : 0);
    attr->bp_len = length ? length : attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
    return (attr->bp_addr && attr->bp_type && strspn(access, "rwx") == strlen(access)) ||
           fail_as(error, ERROR_USAGE, "write a breakpoint as mem:ADDRESS[/BYTES][:rwx]");
}

static bool add_resolved(struct parser *parser, GError **error)
{
    const struct event_parts *parts = &parser->parts;
    if (parts->is_tracepoint)
        return add_tracepoints(parser, error);
    if (g_str_has_prefix(parser->text, "mem:") && parts->pmu)
        return add_breakpoint(parser, error);
    if (parts->pmu)
        return add_on_pmus(parser, error);
    if (words_have(TOOL_EVENTS, parts->name))
        return add(parser, NULL, name_folded(parts->name))->is_tool = true;
    if (strchr(parts->name, '/'))
        return fail_as(error, ERROR_USAGE, "a '/' is missing at its end");
    size_t first = parser->events->count;
    return add_named(parser, error) && (parser->events->count > first || add_unknown(parser, parts->name, error));
}

static bool add_event(struct parser *parser, const char *text, GError **error)
{
    g_autoptr(GError) problem = NULL;
    size_t first = parser->events->count;
    parser->text = text;
    event_parts_split(text, &parser->parts);
    const char *modifiers = parser->parts.modifiers;
    bool is_added = add_resolved(parser, &problem);
    for (size_t i = first; is_added && i < parser->events->count; i++) {
        struct event_spec *event = &parser->events->items[i];
        event->is_weak = strchr(modifiers, 'W');
        is_added = event_apply_modifiers(modifiers, &event->attr, &problem);
    }
    event_parts_clear(&parser->parts);
    return is_added || fail_as(error, ERROR_USAGE, "event '%s': %s", text, problem->message);
}

/* The kernel groups only the events of one PMU. Those with none may join a core's. */
static void form_groups(event_list *events, size_t first)
{
    size_t count = events->count - first;
    g_autofree struct event_spec *members = g_memdup2(events->items + first, count * sizeof *members);
    const struct pmu *core = NULL;
    for (size_t i = count; i-- > 0;)
        core = members[i].pmu && members[i].pmu->is_core ? members[i].pmu : core;
    events->count = first;
    for (size_t i = 0; i < count; i++) {
        const struct pmu *pmu = members[i].pmu ? members[i].pmu : core;
        uint32_t group = (uint32_t)events->count + 1;
        for (size_t j = i; j < count; j++) {
            if (members[j].group || (members[j].pmu ? members[j].pmu : core) != pmu)
                continue;
            members[j].group = group;
            if (events->count >= group) /* only a leader may be either */
                members[j].attr.pinned = members[j].attr.exclusive = 0;
            vec_push(events, members[j]);
        }
    }
}

static bool add_group(struct parser *parser, const char *text, GError **error)
{
    const char *open = strchr(text, '{');
    const char *close = strrchr(open, '}');
    if (!close || strchr(open + 1, '{') || (close[1] && close[1] != ':'))
        return fail_as(error, ERROR_USAGE, "'%s': write a group as {EVENT,EVENT} or {EVENT,EVENT}:MODIFIERS", text);
    g_autofree char *inside = g_strndup(open + 1, (size_t)(close - open - 1));
    g_auto(GStrv) members = event_text_split(inside);
    size_t first = parser->events->count;
    for (char **member = members; *member; member++) {
        g_autofree char *modified = event_name_with_modifier(*member, close + 1 + (close[1] == ':'));
        if (!add_event(parser, modified, error))
            return false;
    }
    form_groups(parser->events, first);
    return true;
}

static void drop_events_from(event_list *events, size_t count)
{
    while (events->count > count) {
        struct event_spec *event = &events->items[--events->count];
        g_free(event->name);
        g_free(event->unit);
        g_free(event->absence);
        g_free(event->cure);
    }
}

bool event_list_parse(struct pmu_host *host, const char *text, const struct perf_event_attr *base, event_list *events,
                      GError **error)
{
    struct parser parser = {host, .base = {.size = sizeof parser.base}, .events = events};
    if (base)
        parser.base = *base;
    size_t first = events->count;
    g_auto(GStrv) items = event_text_split(text);
    for (char **item = items; *item; item++) {
        if (!(strchr(*item, '{') ? add_group : add_event)(&parser, *item, error)) {
            drop_events_from(events, first);
            return false;
        }
    }
    return true;
}

void event_list_clear(event_list *events)
{
    drop_events_from(events, 0);
    vec_clear(events);
}
