#include "formats/script/writer.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/call_tree.h"
#include "model/naming.h"

#include <inttypes.h>

enum {
    WRITE_BYTES = 1 << 17
};

/* A piece of `texts`. Each thread, event and frame is formatted once, so a sample costs a few copies. */
struct span {
    size_t start;
    size_t size; /* plus one; 0 until it is formatted */
};

struct style {
    unsigned fields;
    bool has_stack;
    bool is_unwound;
    VEC(struct span) threads, frames;
};

struct script_writer {
    struct script_options options;
    FILE *out;
    struct profile *profile;
    byte_buffer pending;
    GString *texts;
    VEC(struct style) styles;
    VEC(uint32_t) event_styles;
    VEC(struct span) events;
};

struct script_writer *script_writer_new(const struct script_options *options, FILE *out)
{
    struct script_writer *writer = g_new(struct script_writer, 1);
    *writer = (struct script_writer){.options = *options, .out = out, .texts = g_string_new(NULL)};
    return writer;
}

void script_writer_free(struct script_writer *writer)
{
    g_string_free(writer->texts, TRUE);
    vec_clear(&writer->pending);
    VEC_EACH(style, &writer->styles) {
        vec_clear(&style->threads);
        vec_clear(&style->frames);
    }
    vec_clear(&writer->styles);
    vec_clear(&writer->events);
    vec_clear(&writer->event_styles);
    g_free(writer);
}

static bool shows_stack(const struct script_writer *writer, const struct profile_event *event)
{
    return event->has_stacks && !writer->options.hides_stacks;
}

/* Events that are printed alike share a style, and so their formatted pieces. */
static uint32_t style_of(struct script_writer *writer, const struct profile_event *event)
{
    bool has_stack = shows_stack(writer, event);
    struct style style = {.fields = field_choice_for(&writer->options.fields, event, has_stack),
                          .has_stack = has_stack,
                          .is_unwound = has_stack && event->has_stack_copies};
    VEC_EACH(known, &writer->styles)
        if (known->fields == style.fields && known->has_stack == has_stack && known->is_unwound == style.is_unwound)
            return (uint32_t)(known - writer->styles.items);
    vec_push(&writer->styles, style);
    return (uint32_t)writer->styles.count - 1;
}

static void put_span(struct script_writer *writer, struct span span)
{
    buffer_put(&writer->pending, writer->texts->str + span.start, span.size - 1);
}

static struct span span_from(const struct script_writer *writer, size_t start)
{
    return (struct span){start, writer->texts->len - start + 1};
}

static void put_text(byte_buffer *out, const char *text)
{
    buffer_put(out, text, strlen(text));
}

/* printf would take most of the time here. */
static inline void put_number(byte_buffer *out, uint64_t number, unsigned base, size_t width, char padding)
{
    char digits[48];
    char *end = digits + 24;
    char *first = end;
    memset(digits, padding, 24);
    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    first = MIN(first, end - width);
    vec_reserve(out, out->count + 24);
    memcpy(out->items + out->count, first, 24);
    out->count += (size_t)(end - first);
}

static void append_right_aligned(GString *out, const char *text, size_t width)
{
    for (size_t length = strlen(text); length < width; length++)
        g_string_append_c(out, ' ');
    text_append_printable(out, text);
}

static struct span format_thread(struct script_writer *writer, uint32_t id, unsigned fields, bool has_stack)
{
    const struct profile_thread *thread = &writer->profile->threads.items[id];
    pid_t pid = writer->profile->processes.items[thread->process].pid;
    GString *texts = writer->texts;
    size_t start = texts->len;
    if (fields & FIELD_COMM) {
        append_right_aligned(texts, thread->name, has_stack ? 0 : 16);
        g_string_append_c(texts, ' ');
    }
    if ((fields & FIELD_PID) && (fields & FIELD_TID))
        g_string_append_printf(texts, "%7d/%-7d ", pid, thread->tid);
    else if (fields & (FIELD_PID | FIELD_TID))
        g_string_append_printf(texts, "%7d ", fields & FIELD_PID ? pid : thread->tid);
    return span_from(writer, start);
}

static struct span format_event(struct script_writer *writer, const struct profile_event *event)
{
    size_t width = 0;
    VEC_EACH(other, &writer->profile->events)
        width = MAX(width, strlen(other->name));
    size_t start = writer->texts->len;
    append_right_aligned(writer->texts, event->name, width);
    g_string_append(writer->texts, ": ");
    return span_from(writer, start);
}

/* perf prints a caller's return address, but the byte before it where it has unwound the stack itself. */
static bool is_shown_in_call(const struct script_writer *writer, const struct style *style,
                             const struct location *location)
{
    return style->is_unwound && location->is_caller &&
           profile_module(writer->profile, location->module)->kind != MODULE_KERNEL;
}

static struct span format_frame(struct script_writer *writer, const struct location *location,
                                const struct frame *frame, const struct style *style)
{
    unsigned fields = style->fields;
    uint64_t address = location->address + location->is_caller - is_shown_in_call(writer, style, location);
    struct profile *profile = writer->profile;
    const struct function *function = &profile->functions.items[frame->function];
    GString *texts = writer->texts;
    size_t start = texts->len;
    if (fields & FIELD_SYM) {
        text_append_printable(g_string_append_c(texts, ' '),
                              function->is_named ? profile_function_name(profile, frame->function) : "[unknown]");
        if (function->is_named && (fields & FIELD_SYMOFF))
            g_string_append_printf(texts, "+0x%" PRIx64, address - location->function_start);
    }
    if (function->is_inlined) {
        g_string_append(texts, " (inlined)");
    } else if (fields & FIELD_DSO) {
        text_append_printable(g_string_append(texts, " ("), profile_module(profile, location->module)->identity.path);
        if ((fields & FIELD_DSOFF) && profile_module(profile, location->module)->kind != MODULE_UNKNOWN)
            g_string_append_printf(texts, "+0x%" PRIx64, address);
        g_string_append_c(texts, ')');
    }
    if ((fields & FIELD_SRCLINE) && frame->file != NO_ID) {
        g_autofree char *file = g_path_get_basename(string_pool_text(&profile->strings, frame->file));
        text_append_printable(g_string_append(texts, "\n  "), file);
        g_string_append_printf(texts, ":%u", frame->line);
    }
    return span_from(writer, start);
}

static void put_frame(struct script_writer *writer, const struct location *location, uint32_t index, uint64_t address,
                      struct style *style)
{
    uint32_t id = location->first_frame + index;
    if (!style->frames.items[id].size)
        style->frames.items[id] = format_frame(writer, location, &writer->profile->frames.items[id], style);
    put_number(&writer->pending, address - is_shown_in_call(writer, style, location), 16, 16, ' ');
    put_span(writer, style->frames.items[id]);
}

static void put_stack(struct script_writer *writer, uint32_t node, const uint64_t *addresses, struct style *style)
{
    unsigned fields = style->fields;
    const struct profile *profile = writer->profile;
    uint64_t left = writer->options.max_stack ? writer->options.max_stack : UINT64_MAX;
    for (; node >= ROOT_COUNT && left; node = profile->stacks.nodes.items[node].parent, addresses++, left--) {
        const struct location *location = stack_leaf(profile, node);
        for (uint32_t i = 0; i < location->frame_count; i++) {
            put_text(&writer->pending, "\n\t");
            put_frame(writer, location, i, *addresses, style);
        }
    }
    if (node < STACK_END_COUNT && node != STACK_COMPLETE && left) {
        put_text(&writer->pending, "\n\t               0");
        if (fields & FIELD_SYM) {
            put_text(&writer->pending, " [cut: ");
            put_text(&writer->pending, stack_end_text(node));
            put_text(&writer->pending, "]");
        }
        put_text(&writer->pending, fields & FIELD_DSO ? " ([unknown])" : "");
    }
    vec_push(&writer->pending, '\n');
}

static void put_heading(struct script_writer *writer, const struct sample_batch *batch, size_t i, struct style *style)
{
    unsigned fields = style->fields;
    const struct profile_event *event = &writer->profile->events.items[batch->event[i]];
    byte_buffer *out = &writer->pending;
    struct span *thread = &style->threads.items[batch->thread[i]];
    if (!thread->size)
        *thread = format_thread(writer, batch->thread[i], fields, style->has_stack);
    put_span(writer, *thread);
    if (fields & FIELD_CPU) {
        put_text(out, "[");
        put_number(out, batch->cpu[i], 10, 3, '0');
        put_text(out, "] ");
    }
    if (fields & FIELD_TIME) {
        uint64_t fraction_ns = batch->time_ns[i] % NS_PER_SECOND;
        put_number(out, batch->time_ns[i] / NS_PER_SECOND, 10, 5, ' ');
        put_text(out, ".");
        if (writer->options.in_nanoseconds)
            put_number(out, fraction_ns, 10, 9, '0');
        else
            put_number(out, fraction_ns / 1000, 10, 6, '0');
        put_text(out, ": ");
    }
    if (fields & FIELD_PERIOD) {
        put_number(out, batch->period[i], 10, 10, ' ');
        put_text(out, " ");
    }
    if (fields & FIELD_EVENT) {
        struct span *name = &writer->events.items[batch->event[i]];
        if (!name->size)
            *name = format_event(writer, event);
        put_span(writer, *name);
    }
    if ((fields & FIELD_TRACE) && batch->fields[i])
        put_text(out, batch->fields[i]);
}

static void write_pending(struct script_writer *writer)
{
    if (writer->pending.count)
        fwrite(writer->pending.items, 1, writer->pending.count, writer->out);
    writer->pending.count = 0;
}

/* Inlined functions are shown only in stacks, so a flat recording needs no debug information. */
static enum symbol_detail detail_needed(const struct script_writer *writer)
{
    VEC_EACH(style, &writer->styles)
        if ((style->has_stack && !writer->profile->hides_inlined) || (style->fields & FIELD_SRCLINE))
            return DETAIL_SOURCE;
    return DETAIL_FUNCTIONS;
}

static void put_header(struct script_writer *writer, const struct run *run)
{
    const struct run_facts *facts = &run->facts;
    const char *const lines[][2] = {{"hostname", facts->host},
                                    {"os release", facts->kernel_release},
                                    {"arch", facts->architecture},
                                    {"cpudesc", facts->cpu_model},
                                    {"cmdline", facts->command}};
    g_autoptr(GString) text = g_string_new("# ========\n");
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        if (lines[i][1]) {
            g_string_append_printf(text, "# %s : ", lines[i][0]);
            text_append_printable(text, lines[i][1]);
            g_string_append_c(text, '\n');
        }
    }
    VEC_EACH(event, &run->profile.events) {
        text_append_printable(g_string_append(text, "# event : name = "), event->name);
        g_string_append_c(text, '\n');
    }
    put_text(&writer->pending, g_string_append(text, "# ========\n#\n")->str);
    writer->options.has_header = false;
}

void script_write(struct script_writer *writer, struct run *run, const struct sample_batch *batch)
{
    struct profile *profile = writer->profile = &run->profile;
    writer->event_styles.count = 0;
    VEC_EACH(event, &profile->events)
        vec_push(&writer->event_styles, style_of(writer, event));
    profile_name_locations(profile, detail_needed(writer));
    if (writer->options.has_header)
        put_header(writer, run);
    vec_extend_to(&writer->events, profile->events.count);
    VEC_EACH(style, &writer->styles) {
        vec_extend_to(&style->threads, profile->threads.count);
        vec_extend_to(&style->frames, profile->frames.count);
    }

    for (size_t i = 0; i < batch->count; i++) {
        struct style *style = &writer->styles.items[writer->event_styles.items[batch->event[i]]];
        const uint64_t *addresses = batch->frame_addresses.items + batch->first_address[i];
        unsigned fields = style->fields;
        if (!fields)
            continue;
        put_heading(writer, batch, i, style);
        if ((fields & FIELD_IP) && style->has_stack) {
            put_stack(writer, batch->stack[i], addresses, style);
        } else if (fields & FIELD_IP) {
            const struct location *leaf = stack_leaf(profile, batch->stack[i]);
            vec_push(&writer->pending, ' ');
            put_frame(writer, leaf, leaf->frame_count - 1, *addresses, style);
        }
        vec_push(&writer->pending, '\n');
        if (writer->pending.count >= WRITE_BYTES)
            write_pending(writer);
    }
    write_pending(writer);
}
