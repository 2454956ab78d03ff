/* The page is its script and style with the tables between them, packed as web/src/data.ts reads them. They travel
 * compressed and in base64, so no name in them can be taken for markup. */
#include "base/buffer.h"
#include "base/string_pool.h"
#include "render/assets.h"
#include "render/render.h"
#include "render/value.h"

#include <libdeflate.h>
#include <math.h>

enum {
    COMPRESSION_LEVEL = 5
};

struct packer {
    byte_buffer bytes;
    byte_buffer texts; /* each ends with a NUL */
    struct string_pool pool;
    struct id_map ids_by_address;
    GString *printable;
};

/* From 1; 0 stands for NULL. */
static uint32_t text_id(struct packer *packer, const char *text)
{
    if (!text)
        return 0;
    size_t known = packer->pool.strings.count;
    uint32_t id = string_pool_id(&packer->pool, text);
    if (id == known) {
        text_append_printable(g_string_truncate(packer->printable, 0), text);
        buffer_put_string(&packer->texts, packer->printable->str);
    }
    return id + 1;
}

static void put_number(struct packer *packer, uint64_t number)
{
    buffer_put_varint(&packer->bytes, number);
}

static void put_text(struct packer *packer, const char *text)
{
    put_number(packer, text_id(packer, text));
}

static enum value_kind kind_of(struct value value)
{
    bool is_real = value.kind == VALUE_SHARE || value.kind == VALUE_REAL;
    return is_real && !isfinite(value.real) ? VALUE_NULL : value.kind;
}

static void put_value(struct packer *packer, struct value value)
{
    switch (kind_of(value)) {
    case VALUE_NULL:
        break;
    case VALUE_TEXT: {
        uint32_t id = id_map_get(&packer->ids_by_address, (uintptr_t)value.text, 0);
        put_number(packer, id != NO_ID ? id
                                       : id_map_intern(&packer->ids_by_address, (uintptr_t)value.text, 0,
                                                       text_id(packer, value.text)));
        break;
    }
    case VALUE_ADDRESS: /* too wide for the page's numbers */
        put_text(packer, value_exact(value).text);
        break;
    case VALUE_INTEGER:
        put_number(packer, (uint64_t)value.integer << 1 ^ (value.integer < 0 ? UINT64_MAX : 0));
        break;
    case VALUE_SHARE:
    case VALUE_REAL:
        buffer_put(&packer->bytes, &value.real, sizeof value.real);
        break;
    case VALUE_FLAG:
        put_number(packer, value.flag);
        break;
    default:
        put_number(packer, value.number);
    }
}

/* Its size, so that the page can leave it packed until it is shown; each cell's kind; each cell's value. */
static void put_cells(struct packer *packer, const struct table *table, size_t column)
{
    size_t rows = table_row_count(table);
    buffer_put_u32(&packer->bytes, 0);
    size_t start = packer->bytes.count;
    uint8_t *kinds = buffer_extend(&packer->bytes, rows);
    for (size_t row = 0; row < rows; row++)
        kinds[row] = (uint8_t)kind_of(table_row(table, row)[column]);
    for (size_t row = 0; row < rows; row++)
        put_value(packer, table_row(table, row)[column]);
    uint32_t size = (uint32_t)(packer->bytes.count - start);
    memcpy(packer->bytes.items + start - sizeof size, &size, sizeof size);
}

static void put_table(struct packer *packer, const struct table *table)
{
    static const char *const roles[COLUMN_ROLE_COUNT] = {
        [COLUMN_GROUP] = "group", [COLUMN_NAME] = "name", [COLUMN_INDENT] = "indent", [COLUMN_INLINED] = "inlined",
        [COLUMN_PATH] = "path",   [COLUMN_BAR] = "bar",   [COLUMN_PROSE] = "prose",   [COLUMN_HEAT] = "heat"};
    put_text(packer, table->id);
    put_text(packer, table->title);
    put_number(packer, table_row_count(table));
    put_number(packer, table->omitted_rows);
    put_number(packer, table->column_count);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        put_text(packer, column->id);
        put_text(packer, column->heading);
        put_text(packer, roles[column->role]);
        put_cells(packer, table, i);
    }
}

static void put_document(struct packer *packer, const struct document *document)
{
    put_number(packer, document->meta.count);
    VEC_EACH(fact, &document->meta) {
        put_text(packer, fact->id);
        put_number(packer, kind_of(fact->value));
        put_value(packer, fact->value);
    }
    put_number(packer, document->headlines.count);
    VEC_EACH(headline, &document->headlines) {
        put_text(packer, headline->label);
        put_text(packer, headline->text);
    }
    put_number(packer, document->findings.count);
    VEC_EACH(finding, &document->findings) {
        const char *texts[] = {finding->id,      severity_names[finding->severity],
                               finding->message, finding->evidence,
                               finding->advice,  finding->location};
        for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
            put_text(packer, texts[i]);
    }
    put_number(packer, document->tables->len);
    for (unsigned i = 0; i < document->tables->len; i++)
        put_table(packer, document->tables->pdata[i]);
}

/* Where the texts start, the documents, and the texts. */
static byte_buffer pack(const struct page *page)
{
    g_autoptr(GString) printable = g_string_new(NULL);
    struct packer packer = {.printable = printable};
    buffer_put_u32(&packer.bytes, 0);
    put_document(&packer, page->report);
    put_document(&packer, page->drawings);
    put_number(&packer, page->annotations->len);
    for (unsigned i = 0; i < page->annotations->len; i++)
        put_document(&packer, page->annotations->pdata[i]);
    uint32_t texts_start = (uint32_t)packer.bytes.count;
    memcpy(packer.bytes.items, &texts_start, sizeof texts_start);
    buffer_put(&packer.bytes, packer.texts.items, packer.texts.count);
    vec_clear(&packer.texts);
    string_pool_clear(&packer.pool);
    id_map_clear(&packer.ids_by_address);
    return packer.bytes;
}

static char *encode(const struct page *page)
{
    byte_buffer bytes = pack(page);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    size_t size = libdeflate_gzip_compress_bound(compressor, bytes.count);
    g_autofree uint8_t *compressed = g_malloc(size);
    size = libdeflate_gzip_compress(compressor, bytes.items, bytes.count, compressed, size);
    libdeflate_free_compressor(compressor);
    vec_clear(&bytes);
    return g_base64_encode(compressed, size);
}

void render_html(const struct page *page, FILE *out)
{
    g_autofree char *data = encode(page);
    fprintf(out,
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'unsafe-inline'; "
            "style-src 'unsafe-inline'; img-src data:\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n" PAGE_GENERATOR HOTLENS_VERSION
            "\">\n"
            "<title>hotlens</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>%s</style>\n"
            "<body><noscript>This report needs JavaScript.</noscript>\n"
            "<script type=\"application/gzip\" id=\"data\">%s</script>\n<script>%s</script>\n</html>\n",
            asset_page_css, data, asset_page_js);
}
