/* The part of event_list.h that needs no machine. */
#include "pmu/event.h"
#include "pmu/event_list.h"

char **event_text_split(const char *text)
{
    GPtrArray *items = g_ptr_array_new();
    bool is_in_terms = false;
    int depth = 0;
    for (const char *start = text, *item = text, *next = text;; next++) {
        if (!*next || (*next == ',' && !is_in_terms && depth <= 0)) {
            g_ptr_array_add(items, g_strstrip(g_strndup(start, (size_t)(next - start))));
            start = next + 1;
        }
        if (!*next)
            break;
        if (!is_in_terms && strchr(",{ ", *next))
            item = next + 1;
        is_in_terms ^= *next == '/' && !g_str_has_prefix(item, "mem:");
        depth += (*next == '{') - (*next == '}');
    }
    g_ptr_array_add(items, NULL);
    return (char **)g_ptr_array_free(items, FALSE);
}

static bool are_modifiers(const char *text)
{
    return strspn(text, "ukhIGHpPSDWebR") == strlen(text);
}

void event_parts_split(const char *text, struct event_parts *parts)
{
    *parts = (struct event_parts){0};
    const char *open = g_str_has_prefix(text, "mem:") ? NULL : strchr(text, '/');
    const char *close = open ? strrchr(open + 1, '/') : NULL;
    const char *end = close ? open : text + strlen(text);
    const char *modifiers = close ? close + 1 + (close[1] == ':') : "";
    const char *colon = memrchr(text, ':', (size_t)(end - text));
    if (!close && colon && are_modifiers(colon + 1)) {
        modifiers = colon + 1;
        end = colon;
    }
    parts->modifiers = g_strdup(modifiers);
    parts->terms = close ? g_strndup(open + 1, (size_t)(close - open - 1)) : NULL;
    parts->name = g_strndup(text, (size_t)(end - text));

    colon = strchr(parts->name, ':');
    struct perf_event_attr attr;
    if (colon && !event_parse_name(parts->pmu = g_strndup(text, (size_t)(colon - parts->name)), &attr)) {
        parts->is_tracepoint = strcmp(parts->pmu, "mem") != 0;
        memmove(parts->name, colon + 1, strlen(colon));
    } else if (colon) { /* a known event, so what follows was meant as modifiers */
        g_free(parts->modifiers);
        parts->modifiers = g_strdup(colon + 1);
        g_free(parts->name);
        parts->name = g_steal_pointer(&parts->pmu);
    } else if (close && !event_parse_name(parts->name, &attr)) {
        parts->pmu = parts->name;
        parts->name = g_steal_pointer(&parts->terms);
    }
}

void event_parts_clear(struct event_parts *parts)
{
    g_free(parts->pmu);
    g_free(parts->name);
    g_free(parts->terms);
    g_free(parts->modifiers);
}

char *event_name_with_modifier(const char *name, const char *modifier)
{
    g_auto(event_parts) parts;
    event_parts_split(name, &parts);
    bool needs_colon = *modifier && !*parts.modifiers && !g_str_has_suffix(name, "/");
    return g_strconcat(name, needs_colon ? ":" : "", modifier, NULL);
}
