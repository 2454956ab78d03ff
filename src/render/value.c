#include "render/value.h"

#include "base/cursor.h"
#include "base/id_map.h"
#include "render/render.h"

#include <inttypes.h>

const char *const severity_names[] = {"info", "warning", "severe"};

/* A table has millions of cells, and printf would take most of its time. */
static struct short_text decimal(bool is_negative, uint64_t size)
{
    struct short_text out = {"-"};
    size_t length = is_negative + 1;
    for (uint64_t rest = size; rest >= 10; rest /= 10)
        length++;
    for (; length > is_negative; size /= 10)
        out.text[--length] = (char)('0' + size % 10);
    return out;
}

/* The shares of a long table's many cheap rows are the same few numbers. */
static struct short_text nine_digits(double real)
{
    static _Thread_local struct {
        uint64_t bits;
        struct short_text text;
    } recent[64];
    uint64_t bits = load_u64(&real);
    __auto_type entry = &recent[id_map_hash(bits, 0) % G_N_ELEMENTS(recent)];
    if (entry->bits != bits || !*entry->text.text)
        g_ascii_formatd(entry->text.text, sizeof entry->text.text, "%.9g", real);
    entry->bits = bits;
    return entry->text;
}

struct short_text value_exact(struct value value)
{
    struct short_text out = {""};
    switch (value.kind) {
    case VALUE_COUNT:
    case VALUE_NANOSECONDS:
        return decimal(false, value.number);
    case VALUE_INTEGER:
        return decimal(value.integer < 0, value.integer < 0 ? -value.number : value.number);
    case VALUE_ADDRESS:
        snprintf(out.text, sizeof out.text, "0x%" PRIx64, value.number);
        break;
    case VALUE_SHARE:
    case VALUE_REAL:
        return nine_digits(value.real);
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
