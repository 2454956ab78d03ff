#include "base/text.h"

#include <inttypes.h>
#include <stdbool.h>

static bool is_printable(gunichar character)
{
    if (!g_unichar_validate(character))
        return false;
    GUnicodeType type = g_unichar_type(character);
    return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT && type != G_UNICODE_LINE_SEPARATOR &&
           type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

void text_append_printable(GString *out, const char *text)
{
    while (*text) {
        const char *end = text;
        while (g_ascii_isprint(*end))
            end++;
        if (end == text && is_printable(g_utf8_get_char_validated(text, -1)))
            end = g_utf8_next_char(text);
        if (end == text)
            g_string_append_printf(out, "\\x%02x", (unsigned char)*end++);
        else
            g_string_append_len(out, text, end - text);
        text = end;
    }
}

static GString *printable(const char *text)
{
    GString *out = g_string_new(NULL);
    text_append_printable(out, text);
    return out;
}

static size_t character_width(const char *text)
{
    gunichar character = g_utf8_get_char(text);
    return character < 0x80 ? 1 : g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (; g_ascii_isprint(*text); text++)
        width++;
    for (; *text; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
}

char *text_cut_end(const char *text, size_t width)
{
    size_t plain = 0;
    while (g_ascii_isprint(text[plain]))
        plain++;
    if (!text[plain] && plain <= width)
        return g_memdup2(text, plain + 1);
    GString *out = printable(text);
    if (text_width(out->str) > width) {
        const char *end = out->str;
        for (size_t used = 1; (used += character_width(end)) <= width;)
            end = g_utf8_next_char(end);
        g_string_append(g_string_truncate(out, (size_t)(end - out->str)), "…");
    }
    return g_string_free(out, FALSE);
}

char *text_cut_start(const char *text, size_t width)
{
    GString *out = printable(text);
    size_t left = text_width(out->str);
    if (left > width) {
        const char *start = out->str;
        for (; *start && left + 1 > width; start = g_utf8_next_char(start))
            left -= character_width(start);
        g_string_prepend(g_string_erase(out, 0, start - out->str), "…");
    }
    return g_string_free(out, FALSE);
}

/* In operator>><char>, the last '<' opens the arguments. After operator< or operator<<, a space comes first. */
static size_t operator_length(const char *name)
{
    size_t length = strlen("operator");
    length += strspn(name + length, "<");
    return length + strspn(name + length, ">=-");
}

/* Replaces what is nested more than `depth` deep in angle or round brackets by "…". */
static GString *collapse_brackets(const char *name, unsigned depth)
{
    GString *out = g_string_new(NULL);
    unsigned level = 0;
    for (const char *at = name; *at; at++) {
        size_t literal = g_str_has_prefix(at, "operator") ? operator_length(at)
                         : g_str_has_prefix(at, "->")     ? strlen("->")
                         : g_str_has_prefix(at, "()")     ? strlen("()")
                                                          : 0;
        if (literal) {
            g_string_append_len(out, at, level <= depth ? (gssize)literal : 0);
            at += literal - 1;
        } else if (*at == '<' || *at == '(') {
            if (level++ <= depth)
                g_string_append(g_string_append_c(out, *at), level > depth ? "…" : "");
        } else {
            level -= level && (*at == '>' || *at == ')');
            if (level <= depth)
                g_string_append_c(out, *at);
        }
    }
    return out;
}

char *text_shorten_name(const char *name, size_t width)
{
    g_autoptr(GString) text = printable(name);
    if (text_width(text->str) > width)
        g_string_replace(text, "(anonymous namespace)::", "", 0);
    for (unsigned depth = 2; depth-- > 0 && text_width(text->str) > width;) {
        GString *shorter = collapse_brackets(text->str, depth);
        g_string_free(text, TRUE);
        text = shorter;
    }
    return strstr(text->str, "::") ? text_cut_start(text->str, width) : text_cut_end(text->str, width);
}

struct short_text text_with_commas(uint64_t number)
{
    char digits[24];
    int length = g_snprintf(digits, sizeof digits, "%" PRIu64, number);
    struct short_text out = {0};
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            out.text[to++] = ',';
        out.text[to++] = digits[from];
    }
    return out;
}

struct short_text text_duration(uint64_t duration_ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)duration_ns;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
        value /= 1000;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct short_text out;
    g_snprintf(out.text, sizeof out.text, "%.*f %s", decimals, value, duration_ns ? units[unit] : "s");
    return out;
}

struct short_text text_bytes(double bytes)
{
    static const struct {
        const char *digits, *name;
    } units[] = {{"%.0f", " B"}, {"%.1f", " kB"}, {"%.1f", " MB"}, {"%.2f", " GB"}, {"%.2f", " TB"}, {"%.3g", " PB"}};
    size_t unit = 0;
    for (; ABS(bytes) >= 999.95 && unit + 1 < G_N_ELEMENTS(units); unit++)
        bytes /= 1000;
    struct short_text out;
    g_strlcat(g_ascii_formatd(out.text, sizeof out.text, units[unit].digits, bytes), units[unit].name, sizeof out.text);
    return out;
}

struct short_text text_real(double number)
{
    struct short_text out = {"-"};
    double size = ABS(number);
    if (size >= 1e5 && size < 1e12)
        g_strlcpy(out.text + (number < 0), text_with_commas((uint64_t)(size + 0.5)).text, sizeof out.text - 1);
    else
        g_ascii_formatd(out.text, sizeof out.text,
                        size >= 1e12                  ? "%.2e"
                        : size >= 1e-9 && size < 0.01 ? "%.2g"
                                                      : "%.2f",
                        number);
    return out;
}

struct short_text text_percent(double share)
{
    struct short_text out = {"<0.1%"};
    if (share == 0 || share == 1)
        g_snprintf(out.text, sizeof out.text, "%.0f%%", 100 * share);
    else if (share < 0 || share >= 0.0005)
        g_snprintf(out.text, sizeof out.text, "%.1f%%", 100 * (share < 1 ? MIN(share, 0.999) : share));
    return out;
}
