#include "render/value.h"

#include "render/render.h"

#include <inttypes.h>

const char *const severity_names[] = {"info", "warning", "severe"};

struct short_text value_exact(struct value value)
{
    struct short_text out = {""};
    switch (value.kind) {
    case VALUE_COUNT:
    case VALUE_NANOSECONDS:
        snprintf(out.text, sizeof out.text, "%" PRIu64, value.number);
        break;
    case VALUE_INTEGER:
        snprintf(out.text, sizeof out.text, "%" PRId64, value.integer);
        break;
    case VALUE_ADDRESS:
        snprintf(out.text, sizeof out.text, "0x%" PRIx64, value.number);
        break;
    case VALUE_SHARE:
    case VALUE_REAL:
        g_ascii_formatd(out.text, sizeof out.text, "%.9g", value.real);
        break;
    case VALUE_FLAG:
        g_strlcpy(out.text, value.flag ? "true" : "false", sizeof out.text);
        break;
    case VALUE_NULL:
    case VALUE_TEXT:
        break;
    }
    return out;
}

struct short_text value_readable(struct value value)
{
    struct short_text out = {"-"};
    switch (value.kind) {
    case VALUE_NULL:
        return out;
    case VALUE_COUNT:
        return value.is_bytes ? text_bytes((double)value.number) : text_with_commas(value.number);
    case VALUE_NANOSECONDS:
        return text_duration(value.number);
    case VALUE_SHARE:
        return text_percent(value.real);
    case VALUE_REAL:
        return value.is_bytes ? text_bytes(value.real) : text_real(value.real);
    default:
        return value_exact(value);
    }
}
