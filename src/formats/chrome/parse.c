/* Follows the JSON as yajl walks it. An event's keys come in any order, so it is judged when it closes. */
#include "base/file.h"
#include "base/text_lines.h"
#include "formats/chrome/events.h"
#include "model/sched_event.h"

#include <math.h>
#include <yajl/yajl_parse.h>

enum {
    PIECE_BYTES = 4 << 20,
    DEEPEST_NESTING = 10000,
    DEEPEST_PLACE = 12,
    KEY_SLOTS = 256,
};

enum place {
    IN_OTHER,
    IN_FILE,
    IN_DOCUMENT,
    IN_EVENTS,
    IN_EVENT,
    IN_ID2,
    IN_ARGS,
    IN_PROFILE,
    IN_NODES,
    IN_NODE,
    IN_CALL_FRAME,
    IN_CHILDREN,
    IN_SAMPLES,
    IN_DELTAS,
};

// clang-format off
#define KEYS(X) \
    X(PHASE, "ph") X(TIME, "ts") X(DURATION, "dur") X(NAME, "name") X(PID, "pid") X(TID, "tid") X(ID, "id") \
    X(ID2, "id2") X(GLOBAL, "global") X(CATEGORY, "cat") X(ARGS, "args") X(EVENTS, "traceEvents") X(DATA, "data") \
    X(PROFILE, "cpuProfile") X(NODES, "nodes") X(SAMPLES, "samples") X(DELTAS, "timeDeltas") X(START, "startTime") \
    X(END, "endTime") X(CALL_FRAME, "callFrame") X(CHILDREN, "children") X(PARENT, "parent") \
    X(FUNCTION, "functionName") X(URL, "url") X(LINE, "lineNumber") X(CLANG_MEAN, "avg ms") \
    X(SYSTEM, "systemTraceEvents")
#define KEY_CONSTANT(id, text) KEY_##id,
#define KEY_TEXT(id, text) {text, sizeof(text) - 1},
enum key { KEY_OTHER, KEYS(KEY_CONSTANT) KEY_COUNT };
static const struct text_span key_texts[] = {{"", 0}, KEYS(KEY_TEXT)};
// clang-format on

struct parser {
    struct chrome_trace *trace;
    uint8_t keys[KEY_SLOTS];
    enum place places[DEEPEST_PLACE], place;
    size_t depth;
    enum key key;
    bool is_array;
    struct event_reader events;
};

static size_t key_slot(const char *text, size_t length)
{
    return ((uint8_t)text[0] * 7U + (uint8_t)text[length - 1] * 3U + length * 29) % KEY_SLOTS;
}

static enum key key_of(const struct parser *parser, const char *text, size_t length)
{
    for (size_t slot = length ? key_slot(text, length) : 0; parser->keys[slot]; slot = (slot + 1) % KEY_SLOTS) {
        const struct text_span *known = &key_texts[parser->keys[slot]];
        size_t same = 0;
        while (known->length == length && same < length && known->text[same] == text[same])
            same++;
        if (same == known->length)
            return parser->keys[slot];
    }
    return KEY_OTHER;
}

static double real_of(struct text_span span)
{
    char text[64];
    *(char *)mempcpy(text, span.text, MIN(span.length, sizeof text - 1)) = '\0';
    char *end;
    double value = g_ascii_strtod(text, &end);
    return end == text || *end ? NAN : value;
}

/* The number times 1000, exactly where it is a plain decimal: a double cannot hold Unix time to the nanosecond. */
static bool thousandths_of(struct text_span span, int64_t *result)
{
    uint64_t value = 0;
    size_t i = 0;
    for (; i < span.length && i < 16 && g_ascii_isdigit(span.text[i]); i++)
        value = value * 10 + (uint64_t)(span.text[i] - '0');
    value *= 1000;
    if (i && i < span.length && span.text[i] == '.') {
        unsigned weight = 1000;
        uint64_t fraction = 5;
        for (i++; i < span.length && g_ascii_isdigit(span.text[i]); i++, weight /= 10)
            fraction += (uint64_t)weight * (uint64_t)(span.text[i] - '0');
        value += fraction / 10;
    }
    if (i && i == span.length && value < CHROME_LATEST_NS) {
        *result = (int64_t)value;
        return true;
    }
    double real = real_of(span) * 1000;
    bool fits = fabs(real) < (double)CHROME_LATEST_NS;
    *result = fits ? llround(real) : 0;
    return fits;
}

static int64_t integer_of(struct text_span span)
{
    int64_t thousandths;
    thousandths_of(span, &thousandths);
    return thousandths / 1000;
}

static uint64_t hash_of(struct text_span span)
{
    uint64_t hash = 0xcbf29ce484222325U; /* FNV-1a */
    for (size_t i = 0; i < span.length; i++)
        hash = (hash ^ (uint8_t)span.text[i]) * 0x100000001b3U;
    return hash;
}

static void assign(GString *string, struct text_span span)
{
    g_string_append_len(g_string_truncate(string, 0), span.text, (gssize)span.length);
}

static uint32_t pooled(struct string_pool *pool, struct text_span span)
{
    g_autofree char *text = g_strndup(span.text, span.length);
    return string_pool_id(pool, text);
}

static int32_t task_of(struct parser *parser, struct text_span span)
{
    int64_t thousandths;
    if (thousandths_of(span, &thousandths) && thousandths >= -1000 && thousandths / 1000 <= INT32_MAX)
        return (int32_t)(thousandths / 1000);
    return -2 - (int32_t)pooled(&parser->events.task_names, span);
}

static void take_event_value(struct parser *parser, struct text_span span)
{
    struct event *event = &parser->events.event;
    switch (parser->key) {
    case KEY_PHASE:
        event->phase = (char)(span.length == 1 ? span.text[0] : '\0');
        break;
    case KEY_TIME:
        event->has_time = thousandths_of(span, &event->time_ns);
        break;
    case KEY_DURATION:
        event->has_duration = thousandths_of(span, &event->duration_ns);
        break;
    case KEY_NAME:
        event->has_name = true;
        assign(parser->events.name, span);
        break;
    case KEY_PID:
        event->pid = task_of(parser, span);
        break;
    case KEY_TID:
        event->tid = task_of(parser, span);
        break;
    case KEY_ID:
        event->has_id = true;
        event->id = hash_of(span);
        break;
    case KEY_CATEGORY:
        event->category = hash_of(span);
        break;
    default:
        break;
    }
}

static void take_argument(struct parser *parser, struct text_span span, bool is_string)
{
    parser->events.event.is_clang_total |= parser->key == KEY_CLANG_MEAN;
    if (parser->key == KEY_NAME && is_string) {
        parser->events.event.has_name_argument = true;
        assign(parser->events.name_argument, span);
    } else if (!parser->events.event.phase || parser->events.event.phase == 'C') {
        double value = real_of(span);
        if (isfinite(value))
            vec_push(&parser->events.numbers, (struct number_argument){parser->events.argument_offset, value});
    }
}

static void take_node_value(struct parser *parser, struct text_span span)
{
    struct v8_node *node = &parser->events.chunk.nodes.items[parser->events.chunk.nodes.count - 1];
    struct string_pool *strings = &parser->trace->run->profile.strings;
    if (parser->place == IN_CHILDREN)
        vec_push(&parser->events.chunk.edges, (struct v8_edge){parser->events.chunk.nodes.count - 1, integer_of(span)});
    else if (parser->key == KEY_ID)
        node->id = integer_of(span);
    else if (parser->key == KEY_PARENT)
        node->parent = integer_of(span);
    else if (parser->key == KEY_FUNCTION && span.length)
        node->name = pooled(strings, span);
    else if (parser->key == KEY_URL && span.length)
        node->url = pooled(strings, span);
    else if (parser->key == KEY_LINE)
        node->line = integer_of(span);
}

static int take_value(struct parser *parser, struct text_span span, bool is_string)
{
    struct v8_chunk *chunk = &parser->events.chunk;
    int64_t time_ns;
    switch (parser->place) {
    case IN_EVENT:
        take_event_value(parser, span);
        break;
    case IN_ARGS:
        take_argument(parser, span, is_string);
        break;
    case IN_ID2:
        parser->events.event.has_id = true;
        parser->events.event.id = hash_of(span);
        parser->events.event.is_global = parser->key == KEY_GLOBAL;
        break;
    case IN_DOCUMENT:
    case IN_PROFILE:
        parser->trace->has_system_events |= parser->key == KEY_SYSTEM && span.length;
        if (parser->key == KEY_START)
            chunk->has_start = thousandths_of(span, &chunk->start_ns);
        else if (parser->key == KEY_END)
            thousandths_of(span, &chunk->end_ns);
        break;
    case IN_NODE:
    case IN_CALL_FRAME:
    case IN_CHILDREN:
        take_node_value(parser, span);
        break;
    case IN_SAMPLES:
        vec_push(&chunk->samples, integer_of(span));
        break;
    case IN_DELTAS:
        thousandths_of(span, &time_ns);
        vec_push(&chunk->deltas_ns, time_ns);
        break;
    default:
        break;
    }
    return true;
}

static int take_number(void *context, const char *text, size_t length)
{
    return take_value(context, (struct text_span){text, length}, false);
}

static int take_string(void *context, const unsigned char *text, size_t length)
{
    return take_value(context, (struct text_span){(const char *)text, length}, true);
}

static int take_key(void *context, const unsigned char *text, size_t length)
{
    struct parser *parser = context;
    parser->key = parser->place == IN_OTHER ? KEY_OTHER : key_of(parser, (const char *)text, length);
    if (parser->place == IN_ARGS && (!parser->events.event.phase || parser->events.event.phase == 'C')) {
        parser->events.argument_offset = parser->events.argument_names->len;
        g_string_append_c(g_string_append_len(parser->events.argument_names, (const char *)text, (gssize)length), '\0');
    }
    return true;
}

static enum place place_of_object(enum place place, enum key key)
{
    switch (place) {
    case IN_FILE:
        return IN_DOCUMENT;
    case IN_EVENTS:
        return IN_EVENT;
    case IN_EVENT:
        return key == KEY_ARGS ? IN_ARGS : key == KEY_ID2 ? IN_ID2 : IN_OTHER;
    case IN_ARGS:
        return key == KEY_DATA ? IN_PROFILE : IN_OTHER;
    case IN_PROFILE:
        return key == KEY_PROFILE ? IN_PROFILE : IN_OTHER;
    case IN_NODES:
        return IN_NODE;
    default:
        return place == IN_NODE && key == KEY_CALL_FRAME ? IN_CALL_FRAME : IN_OTHER;
    }
}

static enum place place_of_array(enum place place, enum key key)
{
    if (place == IN_FILE || (place == IN_DOCUMENT && key == KEY_EVENTS))
        return IN_EVENTS;
    if (place == IN_DOCUMENT || place == IN_PROFILE)
        return key == KEY_NODES ? IN_NODES : key == KEY_SAMPLES ? IN_SAMPLES : key == KEY_DELTAS ? IN_DELTAS : IN_OTHER;
    return place == IN_NODE && key == KEY_CHILDREN ? IN_CHILDREN : IN_OTHER;
}

static int enter(struct parser *parser, enum place place)
{
    parser->place = ++parser->depth < DEEPEST_PLACE ? (parser->places[parser->depth] = place) : IN_OTHER;
    if (parser->place == IN_EVENT) {
        parser->events.event = (struct event){0};
        parser->events.numbers.count = 0;
        g_string_truncate(parser->events.argument_names, 0);
    } else if (parser->place == IN_NODE) {
        vec_push(&parser->events.chunk.nodes, (struct v8_node){.name = NO_ID, .url = NO_ID, .line = -1});
    }
    return parser->depth <= DEEPEST_NESTING;
}

static int enter_object(void *context)
{
    struct parser *parser = context;
    return enter(parser, place_of_object(parser->place, parser->key));
}

static int enter_array(void *context)
{
    struct parser *parser = context;
    parser->is_array |= !parser->depth;
    return enter(parser, place_of_array(parser->place, parser->key));
}

static int leave(void *context)
{
    struct parser *parser = context;
    struct v8_chunk *chunk = &parser->events.chunk;
    if (parser->place == IN_EVENT) {
        event_reader_add(&parser->events);
        chunk->nodes.count = chunk->edges.count = chunk->samples.count = chunk->deltas_ns.count = 0;
        chunk->has_start = false;
        chunk->end_ns = 0;
    }
    parser->place = --parser->depth < DEEPEST_PLACE ? parser->places[parser->depth] : IN_OTHER;
    return true;
}

static bool has_only(const char *text, const char *end, const char *allowed)
{
    while (text < end && strchr(allowed, *text))
        text++;
    return text == end;
}

static void parse_text(struct parser *parser, const struct text_lines *text, bool is_mapped)
{
    static const yajl_callbacks callbacks = {.yajl_number = take_number,
                                             .yajl_string = take_string,
                                             .yajl_start_map = enter_object,
                                             .yajl_map_key = take_key,
                                             .yajl_end_map = leave,
                                             .yajl_start_array = enter_array,
                                             .yajl_end_array = leave};
    struct chrome_trace *trace = parser->trace;
    yajl_handle handle = yajl_alloc(&callbacks, NULL, parser);
    yajl_config(handle, yajl_dont_validate_strings, 1);
    const char *next = text->next;
    bool is_json = true;
    while (is_json && next < text->end) {
        const char *start = next;
        size_t size = MIN((size_t)(text->end - next), PIECE_BYTES);
        is_json = yajl_parse(handle, (const unsigned char *)next, size) == yajl_status_ok;
        next += is_json ? size : MIN(yajl_get_bytes_consumed(handle), size);
        if (is_mapped)
            file_give_back_pages(start, next);
        if (trace->options->progress)
            trace->options->progress((double)(next - text->next) / (double)(text->end - text->next),
                                     trace->options->context);
    }
    yajl_free(handle);
    trace->fault_offset = (size_t)(next - text->next);
    /* The format lets an array go without its end, and many writers leave a comma after the last event. */
    bool is_between_events = parser->place == IN_EVENTS;
    if (parser->depth > DEEPEST_NESTING)
        trace->fault = "it nests too deeply";
    else if (!is_json &&
             !(is_between_events && next[-1] == ']' && (!parser->is_array || has_only(next, text->end, " \t\r\n"))))
        trace->fault = "it stops being JSON";
    else if (is_json && parser->depth && !(is_between_events && parser->is_array))
        trace->fault = "the file is cut short";
}

void chrome_parse(struct chrome_trace *trace, const struct input *input)
{
    g_autoptr(GString) name = g_string_new(NULL);
    g_autoptr(GString) name_argument = g_string_new(NULL);
    g_autoptr(GString) argument_names = g_string_new(NULL);
    struct parser parser = {
        trace, .places = {IN_FILE}, .place = IN_FILE,
        .events = {trace, .name = name, .name_argument = name_argument, .argument_names = argument_names}};
    for (unsigned key = KEY_OTHER + 1; key < KEY_COUNT; key++) {
        size_t slot = key_slot(key_texts[key].text, key_texts[key].length);
        while (parser.keys[slot])
            slot = (slot + 1) % KEY_SLOTS;
        parser.keys[slot] = (uint8_t)key;
    }
    g_auto(text_lines) text;
    text_lines_open(&text, input->bytes, SIZE_MAX);
    parse_text(&parser, &text, input->is_mapped && !text.converted);
    if (parser.events.chunk.nodes.count && !trace->fault) /* a .cpuprofile, which names no thread */
        event_reader_add_profile(&parser.events);

    v8_chunk_clear(&parser.events.chunk);
    vec_clear(&parser.events.numbers);
    string_pool_clear(&parser.events.task_names);
    id_map_clear(&parser.events.thread_ids);
}
