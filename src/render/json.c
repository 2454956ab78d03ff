#include "render/render.h"
#include "render/value.h"

#include <math.h>
#include <yajl/yajl_gen.h>

enum {
    SCHEMA = 1
};

static void put_text(yajl_gen json, const char *text)
{
    if (!text) {
        yajl_gen_null(json);
        return;
    }
    g_autofree char *mended = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    text = mended ? mended : text;
    yajl_gen_string(json, (const unsigned char *)text, strlen(text));
}

static void put_member(yajl_gen json, const char *key, struct value value)
{
    yajl_gen_string(json, (const unsigned char *)key, strlen(key));
    struct short_text exact = value_exact(value);
    if (value.kind == VALUE_NULL || ((value.kind == VALUE_SHARE || value.kind == VALUE_REAL) && !isfinite(value.real)))
        yajl_gen_null(json);
    else if (value.kind == VALUE_TEXT || value.kind == VALUE_ADDRESS)
        put_text(json, value.kind == VALUE_TEXT ? value.text : exact.text);
    else if (value.kind == VALUE_FLAG)
        yajl_gen_bool(json, value.flag);
    else
        yajl_gen_number(json, exact.text, strlen(exact.text));
}

static void put_finding(yajl_gen json, const struct finding *finding)
{
    yajl_gen_map_open(json);
    put_member(json, "id", text_value(finding->id));
    put_member(json, "severity", text_value(severity_names[finding->severity]));
    put_member(json, "message", text_value(finding->message));
    put_member(json, "evidence", text_value(finding->evidence));
    put_member(json, "advice", text_value(finding->advice));
    put_member(json, "location", text_value(finding->location));
    yajl_gen_map_close(json);
}

static void drain(yajl_gen json, size_t least, FILE *out)
{
    const unsigned char *bytes;
    size_t size;
    yajl_gen_get_buf(json, &bytes, &size);
    if (size >= least) {
        fwrite(bytes, 1, size, out);
        yajl_gen_clear(json);
    }
}

static void put_table(yajl_gen json, const struct table *table, FILE *out)
{
    put_text(json, table->id);
    yajl_gen_array_open(json);
    for (size_t row = 0; row < table_row_count(table); row++) {
        yajl_gen_map_open(json);
        for (size_t column = 0; column < table->column_count; column++)
            put_member(json, table->columns[column].id, table_row(table, row)[column]);
        yajl_gen_map_close(json);
        drain(json, 1 << 16, out);
    }
    yajl_gen_array_close(json);
}

void render_json(const struct document *document, FILE *out)
{
    yajl_gen json = yajl_gen_alloc(NULL);
    yajl_gen_map_open(json);
    put_member(json, "schema", INTEGER_VALUE(SCHEMA));

    put_text(json, "meta");
    yajl_gen_map_open(json);
    VEC_EACH(fact, &document->meta)
        put_member(json, fact->id, fact->value);
    yajl_gen_map_close(json);

    put_text(json, "findings");
    yajl_gen_array_open(json);
    VEC_EACH(finding, &document->findings)
        put_finding(json, finding);
    yajl_gen_array_close(json);

    put_text(json, "tables");
    yajl_gen_map_open(json);
    for (unsigned i = 0; i < document->tables->len; i++)
        put_table(json, document->tables->pdata[i], out);
    yajl_gen_map_close(json);

    yajl_gen_map_close(json);
    drain(json, 0, out);
    fputc('\n', out);
    yajl_gen_free(json);
}
