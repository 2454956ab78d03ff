/* A flame graph that stands alone, with its root at the top. Each frame is a nested <svg>, which cuts its own label,
 * and is placed in percent, so the picture fits any width without its script. */
#include "base/whole.h"
#include "render/assets.h"
#include "render/render.h"
#include "render/value.h"

enum {
    ROW_HEIGHT = 17,
    HEADER_HEIGHT = 52,
    MARGIN = 10,
    LABEL_LENGTH = 48,
    NAME_LENGTH = 200, /* of a tooltip; templates would make up most of the file */
};

static const double NARROW_PERCENT = 1.5; /* too little for a label */

static const char style[] =
    "text{font:12px "
    "Inter,system-ui,sans-serif;font-variant-ligatures:none;fill:#15181d}#title{font-size:15px;font-weight:600}"
    "#about{fill:#616a77}#search{fill:#1f5fc4;cursor:pointer}#frames svg{cursor:pointer}"
    "#frames rect{stroke:#fff;stroke-width:.5}.narrow text{display:none}.dim>*{opacity:.3}";

static char *escaped(const char *text)
{
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, text);
    /* XML forbids these two, though they are valid UTF-8. */
    g_string_replace(printable, "\xef\xbf\xbe", "\\xef\\xbf\\xbe", 0);
    g_string_replace(printable, "\xef\xbf\xbf", "\\xef\\xbf\\xbf", 0);
    return g_markup_escape_text(printable->str, -1);
}

/* A shade of its layer's colour; web/src/views/flame.ts has the same. */
static unsigned colour_of(const char *name, const char *layer)
{
    static const struct {
        const char *layer;
        unsigned from, to;
    } shades[] = {{"application", 0xf8aa5a, 0xfcd682},
                  {"library", 0x80b0f0, 0xb0d6f8},
                  {"kernel", 0x68c4b0, 0xa4dec8},
                  {"generated", 0xc8a0e4, 0xe4c2f0},
                  {NULL, 0xbec3cb, 0xd4d8de}};
    size_t i = 0;
    while (shades[i].layer && g_strcmp0(shades[i].layer, layer) != 0)
        i++;
    unsigned part = g_str_hash(name) % 17;
    unsigned colour = 0;
    for (unsigned shift = 0; shift < 24; shift += 8)
        colour |= ((shades[i].from >> shift & 255) * (16 - part) + (shades[i].to >> shift & 255) * part) / 16 << shift;
    return colour;
}

/* What a function's frames share. A huge name is slow to shorten. */
struct frame_name {
    char *fitted;
    unsigned colour;
};

static struct frame_name frame_name_of(const char *name, const char *layer)
{
    return (struct frame_name){text_shorten_name(name, NAME_LENGTH), colour_of(name, layer)};
}

struct frame_box {
    struct frame_name name;
    struct value cost;
    uint64_t offset, total;
    size_t y;
};

/* A name that is too long for its frame on a usual screen loses its outer scopes. The frame cuts off the rest. */
static char *label_of(const char *name, double width_percent)
{
    size_t room = whole_part(2 * width_percent);
    g_autofree char *shortened = text_shorten_name(name, MAX(room, LABEL_LENGTH));
    const char *label = shortened;
    for (const char *scope_end;
         strlen(label) > room && (scope_end = strstr(label, "::")) && scope_end < label + strcspn(label, "(");)
        label = scope_end + 2;
    return escaped(label);
}

static void put_frame(const struct frame_box *box, FILE *out)
{
    double scale = box->total ? 100 / (double)box->total : 0;
    double width = box->total ? (double)box->cost.number * scale : 100;
    g_autofree char *share = escaped(text_percent(width / 100).text);
    g_autofree char *name = escaped(box->name.fitted);
    g_autofree char *label = label_of(box->name.fitted, width);
    fprintf(out,
            "<svg x=\"%.4f%%\" y=\"%zu\" width=\"%.4f%%\" height=\"%d\"%s><title>%s (%s, %s)</title>"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#%06x\"/><text x=\"4\" y=\"12\">%s</text></svg>\n",
            (double)box->offset * scale, box->y, width, ROW_HEIGHT - 1,
            width < NARROW_PERCENT ? " class=\"narrow\"" : "", name, value_readable(box->cost).text, share,
            box->name.colour, label);
}

static void put_heading(const struct table *trees, const char *title, size_t height, FILE *out)
{
    struct value least = table_cell(trees, 0, "merged_below");
    g_autofree char *cut_title = text_cut_end(title, 100);
    g_autofree char *safe_title = escaped(cut_title);
    g_autofree char *event = escaped(table_cell(trees, 0, "event").text);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n<style>%s</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n<text id=\"title\" x=\"1%%\" y=\"22\">%s</text>\n"
            "<text id=\"search\" x=\"99%%\" y=\"22\" text-anchor=\"end\">Search</text>\n"
            "<text id=\"about\" x=\"1%%\" y=\"40\">%s: %s.%s",
            height, style, safe_title, event, value_readable(table_cell(trees, 0, "total")).text,
            table_cell(trees, 0, "estimate").flag ? " The stacks are an estimate from call arcs." : "");
    if (least.kind != VALUE_NULL)
        fprintf(out, " Paths that cost under %s are merged into their callers.", value_readable(least).text);
    fputs("</text>\n", out);
}

void render_flame_svg(const struct document *drawings, const char *title, FILE *out)
{
    const struct table *names = drawings->tables->pdata[0];
    const struct table *trees = drawings->tables->pdata[1];
    const struct table *nodes = drawings->tables->pdata[2];
    size_t levels = 0;
    for (size_t row = 0; row < table_row_count(nodes); row++)
        levels = MAX(levels, table_cell(nodes, row, "depth").number + 1);
    put_heading(trees, title, HEADER_HEIGHT + (levels + 1) * ROW_HEIGHT + MARGIN, out);

    fputs("<svg id=\"frames\" x=\"1%\" width=\"98%\">\n", out);
    struct value total = table_cell(trees, 0, "total");
    put_frame(&(struct frame_box){{"all", colour_of("all", NULL)}, total, 0, total.number, HEADER_HEIGHT}, out);
    g_autofree uint64_t *offsets = g_new0(uint64_t, levels + 1); /* of the next frame at each depth */
    g_autofree struct frame_name *known = g_new0(struct frame_name, table_row_count(names));
    for (size_t row = 0; row < table_row_count(nodes); row++) {
        size_t depth = table_cell(nodes, row, "depth").number;
        size_t name = table_cell(nodes, row, "name").number;
        struct value cost = table_cell(nodes, row, "inclusive");
        if (!known[name].fitted)
            known[name] =
                frame_name_of(table_cell(names, name, "function").text, table_cell(names, name, "layer").text);
        put_frame(&(struct frame_box){known[name], cost, offsets[depth], total.number,
                                      HEADER_HEIGHT + (depth + 1) * ROW_HEIGHT},
                  out);
        offsets[depth + 1] = offsets[depth];
        offsets[depth] += cost.number;
    }
    for (size_t name = 0; name < table_row_count(names); name++)
        g_free(known[name].fitted);
    fprintf(out, "</svg>\n<script><![CDATA[%s]]></script>\n</svg>\n", asset_svg_js);
}
