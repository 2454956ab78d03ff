#include "cli/page_output.h"

#include "analysis/page/page.h"
#include "base/text.h"
#include "cli/input.h"
#include "render/render.h"

#include <sys/stat.h>
#include <unistd.h>

static bool take_open(void *field, G_GNUC_UNUSED const char *text, G_GNUC_UNUSED GError **error)
{
    struct presentation *presentation = field;
    presentation->opens_page = true;
    presentation->format = FORMAT_HTML;
    return true;
}

const struct option_spec page_options[] = {
    {"open", 0, NULL, take_open, 0,
     .help = "write the HTML report, by default to " DEFAULT_PAGE ", and show it in a browser"},
    {"no-source", 0, NULL, take_flag, offsetof(struct presentation, code.hides_source),
     .help = "leave source text out"},
    {0},
};

static bool take_source_map(void *field, const char *text, GError **error)
{
    append_word(field, text);
    return strchr(text, '=') || fail_as(error, ERROR_USAGE, "give the old folder and the new, as in /build/src=src");
}

bool take_source_root(void *field, const char *text, GError **error)
{
    append_word(field, text);
    return g_file_test(text, G_FILE_TEST_IS_DIR) || fail_as(error, ERROR_USAGE, "%s is not a folder", text);
}

const struct option_spec source_options[] = {
    {"source-root", 0, "DIR", take_source_root, offsetof(struct annotate_options, search.roots),
     .help = "look for sources under DIR"},
    {"source-map", 0, "FROM=TO", take_source_map, offsetof(struct annotate_options, search.maps),
     .help = "sources built in folder FROM are in TO now"},
    {0},
};

void page_prepare_run(const struct presentation *presentation, struct run *run)
{
    run->profile.keeps_threads_apart |= presentation->format == FORMAT_HTML;
    run->timeline.tracks.are_wanted |= presentation->format == FORMAT_HTML;
}

static void say(const char *before, const char *name, const char *after)
{
    g_autoptr(GString) line = g_string_new(NULL);
    text_append_printable(line, name);
    fprintf(stderr, "hotlens: %s%s%s\n", before, line->str, after);
}

/* The page is there whether or not this works, so a failure is only told. */
static void open_in_browser(const char *path)
{
    const char *browser = g_getenv("BROWSER");
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    char *command[] = {(char *)(browser && *browser ? browser : "xdg-open"), absolute, NULL};
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async(NULL, command, NULL,
                       G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, NULL,
                       &error))
        say("cannot start ", command[0], "; open the page in a browser, or name one in BROWSER");
}

/* Nobody named the default file, so it must not replace anything but an earlier page. Systrace files are HTML too. */
static bool may_replace_default(GError **error)
{
    g_autofree char *text = NULL;
    return !g_file_get_contents(DEFAULT_PAGE, &text, NULL, NULL) || !*text || strstr(text, PAGE_GENERATOR) ||
           fail(error, DEFAULT_PAGE " is here already, and is no report of hotlens; move it away first");
}

/* Stacks and source are as private as the recording that they come from. */
static FILE *open_page(const struct page *page, const char *path, GError **error)
{
    if (output_is_standard(path) || !page_has_code(page))
        return output_open(path, error);
    mode_t mask = umask(0077);
    FILE *out = output_open(path, error);
    umask(mask);
    struct stat status;
    if (out && fstat(fileno(out), &status) == 0 && S_ISREG(status.st_mode))
        fchmod(fileno(out), 0600);
    return out;
}

bool page_deliver(const struct page *page, const struct presentation *presentation, const char *path, FILE *stream,
                  GError **error)
{
    bool takes_default = output_is_standard(path) && (presentation->opens_page || (!path && isatty(fileno(stream))));
    if (takes_default && !may_replace_default(error))
        return false;
    path = takes_default ? DEFAULT_PAGE : path;
    FILE *out = path ? open_page(page, path, error) : stream;
    if (!out)
        return false;
    render_html(page, out);
    if (out == stderr)
        return true;
    if (!output_close(out, path, error))
        return false;
    if (takes_default)
        say("wrote ", path, "");
    if (page_has_source(page))
        say("", "the page holds source text of the hottest code", "; --no-source leaves it out");
    if (presentation->opens_page)
        open_in_browser(path);
    return true;
}

bool report_deliver(const struct document *document, struct run *run, const struct presentation *presentation,
                    const char *path, FILE *stream, GError **error)
{
    if (presentation->format == FORMAT_HTML) {
        g_auto(visual_page) page = page_of_report(document);
        if (run)
            page_draw_run(&page, run, &presentation->report, &presentation->code);
        return page_deliver(&page, presentation, path, stream, error);
    }
    FILE *out = path ? output_open(path, error) : stream;
    if (out)
        present(document, presentation->format, out);
    return out && (out == stderr || output_close(out, path, error));
}
