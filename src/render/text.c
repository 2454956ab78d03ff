#include "base/text.h"
#include "render/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum {
    PIPE_WIDTH = 120,
    LEAST_WIDTH = 40,
    LABEL_WIDTH = 9,
};

struct text_style text_style_for(FILE *out)
{
    bool is_terminal = isatty(fileno(out));
    struct winsize window = {0};
    if (is_terminal)
        ioctl(fileno(out), TIOCGWINSZ, &window);
    const char *columns = g_getenv("COLUMNS");
    size_t width = window.ws_col ? window.ws_col : columns ? g_ascii_strtoull(columns, NULL, 10) : 0;
    const char *no_colour = g_getenv("NO_COLOR");
    return (struct text_style){.width = width ? MAX(width, LEAST_WIDTH) : PIPE_WIDTH,
                               .wraps = width > 0,
                               .has_colour = is_terminal && !(no_colour && *no_colour) &&
                                             g_strcmp0(g_getenv("TERM"), "dumb") != 0};
}

void put_styled(const struct text_style *style, const char *colour, const char *text, FILE *out)
{
    if (style->has_colour && colour && *text)
        fprintf(out, "\033[%sm%s\033[0m", colour, text);
    else
        fputs(text, out);
}

void put_paragraph(const struct text_style *style, size_t indent, const char *text, FILE *out)
{
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, text);
    g_auto(GStrv) words = g_strsplit(printable->str, " ", -1);
    size_t column = indent;
    for (char **whole = words; *whole; whole++) {
        g_autofree char *word = text_cut_start(*whole, style->wraps ? style->width - indent : SIZE_MAX);
        if (whole != words && style->wraps && column + 1 + text_width(word) > style->width) {
            fprintf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (whole != words) {
            column += (size_t)fprintf(out, " ");
        }
        fputs(word, out);
        column += text_width(word);
    }
    fputc('\n', out);
}

static void put_label(const struct text_style *style, const char *colour, const char *label, FILE *out)
{
    put_styled(style, colour, label, out);
    fprintf(out, "%*s", LABEL_WIDTH - (int)strlen(label), "");
}

const char *const severity_labels[] = {"Note", "Warning", "Severe"};

char *finding_text(const struct finding *finding)
{
    GString *text = g_string_new(finding->message);
    if (finding->location)
        g_string_append_printf(text, ", at %s", finding->location);
    if (finding->evidence)
        g_string_append_printf(text, " (%s)", finding->evidence);
    if (finding->advice)
        g_string_append_printf(text, " → %s", finding->advice);
    return g_string_free(text, FALSE);
}

static void put_finding(const struct finding *finding, const struct text_style *style, FILE *out)
{
    static const char *const colours[] = {BOLD ";" CYAN, BOLD ";" YELLOW, BOLD ";" RED};
    g_autofree char *text = finding_text(finding);
    put_label(style, colours[finding->severity], severity_labels[finding->severity], out);
    put_paragraph(style, LABEL_WIDTH, text, out);
}

static void put_findings(const struct document *document, const struct text_style *style, FILE *out)
{
    VEC_EACH(finding, &document->findings)
        put_finding(finding, style, out);
}

void render_text(const struct document *document, const struct text_style *style, FILE *out)
{
    VEC_EACH(headline, &document->headlines) {
        put_label(style, BOLD, headline->label, out);
        /* A command line can be of any length. */
        g_autofree char *text = text_cut_end(headline->text, MAX(style->width, PIPE_WIDTH) - LABEL_WIDTH);
        put_paragraph(style, LABEL_WIDTH, text, out);
    }
    if (!document->ends_with_findings)
        put_findings(document, style, out);
    for (unsigned i = 0; i < document->tables->len; i++) {
        if (i || document->headlines.count || document->findings.count)
            fputc('\n', out);
        render_text_table(document->tables->pdata[i], style, out);
    }
    if (document->ends_with_findings) {
        fputc('\n', out);
        put_findings(document, style, out);
    }
}
