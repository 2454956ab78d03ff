#include "base/json_text.h"

#include <yajl/yajl_gen.h>

static void append_bytes(void *out, const char *text, size_t length)
{
    g_string_append_len(out, text, (gssize)length);
}

void json_append_string(GString *out, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    yajl_gen generator = yajl_gen_alloc(NULL);
    yajl_gen_config(generator, yajl_gen_print_callback, append_bytes, out);
    yajl_gen_string(generator, (const unsigned char *)valid, strlen(valid));
    yajl_gen_free(generator);
}
