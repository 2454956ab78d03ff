#include "formats/stat/form.h"

#include "pmu/catalog.h"
#include "pmu/event.h"
#include "pmu/event_list.h"

/* False if a separator stands alone. */
static bool halve_separators(char *text, char separator)
{
    bool is_paired = true;
    char *out = text;
    for (; *text; text++) {
        is_paired &= *text != separator || text[1] == separator;
        text += *text == separator && text[1] == separator;
        *out++ = *text;
    }
    *out = '\0';
    return is_paired;
}

bool stat_parse_as(int form, char *text, struct stat_line *line)
{
    if (form & FORM_DOUBLED)
        halve_separators(text, (char)form);
    return form == FORM_HUMAN  ? stat_parse_human(text, line)
           : form == FORM_JSON ? stat_parse_json(text, line)
                               : stat_parse_separated(text, (char)form, line);
}

bool stat_is_surely_count(const struct stat_line *line)
{
    if (line->count.state != COUNT_MEASURED || line->count.running_ns || line->count.missed)
        return true;
    g_auto(event_parts) parts;
    event_parts_split(line->count.event, &parts);
    g_autofree char *name = name_folded(parts.name);
    return event_parse_name(name, &(struct perf_event_attr){0}) || words_have(TOOL_EVENTS, name) ||
           cpu_model_guess(name) || (parts.pmu && (line->has_time || !parts.is_tracepoint));
}

int stat_form_of(struct text_lines *lines, bool is_under_heading)
{
    static const char forms[] = {FORM_JSON, '\t', ';', '|', ',', ' ', FORM_HUMAN, ':',
                                 '#',       '@',  '!', '~', '^', '&', '+',        '='};
    struct stat_line line;
    bool has_digit = strpbrk(text_lines_again(lines), G_CSET_DIGITS "<");
    for (size_t i = 0; has_digit && i < sizeof forms; i++) {
        int form = (unsigned char)forms[i];
        if (form > FORM_JSON && !memchr(lines->start, form, lines->length))
            continue;
        if (form > ' ' && form != ',' && halve_separators(text_lines_again(lines), forms[i]))
            form |= FORM_DOUBLED;
        if (!stat_parse_as(form, text_lines_again(lines), &line) || (form == ' ' && !line.has_running_share))
            continue;
        if (form == FORM_JSON || (form == FORM_HUMAN && is_under_heading) ||
            (stat_is_surely_count(&line) && !strpbrk(line.count.event, "#\t")))
            return form;
    }
    return FORM_UNKNOWN;
}
