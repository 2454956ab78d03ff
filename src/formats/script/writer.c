#include "formats/script/writer.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "formats/script/access_text.h"
#include "formats/script/put.h"
#include "model/call_tree.h"
#include "model/naming.h"

#include <inttypes.h>

enum {
    WRITE_BYTES = 1 << 17,
    LOOK_AHEAD = 8, /* samples between one step of a look-up and the next */
};

/* A piece of `texts`. Each thread, event and function is formatted once, so a sample costs a few copies. */
struct span {
    size_t start;
    size_t size; /* plus one; 0 until it is formatted */
};

struct function_text {
    struct span name, module;
};

struct style {
    unsigned fields;
    bool has_stack;
    bool is_unwound;
    VEC(struct span) threads;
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
    VEC(struct function_text) functions;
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
    VEC_EACH(style, &writer->styles)
        vec_clear(&style->threads);
    vec_clear(&writer->functions);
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

static struct function_text format_function(struct script_writer *writer, uint32_t id)
{
    struct profile *profile = writer->profile;
    const struct function *function = &profile->functions.items[id];
    GString *texts = writer->texts;
    size_t start = texts->len;
    text_append_printable(g_string_append_c(texts, ' '),
                          function->is_named ? profile_function_name(profile, id) : "[unknown]");
    struct span name = span_from(writer, start);
    start = texts->len;
    text_append_printable(g_string_append(texts, " ("),
                          function->is_inlined ? "inlined" : profile_module(profile, function->module)->identity.path);
    return (struct function_text){name, span_from(writer, start)};
}

static void put_source_line(struct script_writer *writer, const struct frame *frame)
{
    g_autofree char *file = g_path_get_basename(string_pool_text(&writer->profile->strings, frame->file));
    g_autoptr(GString) text = g_string_new("\n  ");
    text_append_printable(text, file);
    g_string_append_printf(text, ":%u", frame->line);
    put_text(&writer->pending, text->str);
}

static void put_frame(struct script_writer *writer, const struct location *location, uint32_t index, uint64_t address,
                      const struct style *style)
{
    const struct frame *frame = &location_frames(writer->profile, location)[index];
    const struct function *function = &writer->profile->functions.items[frame->function];
    struct function_text *text = &writer->functions.items[frame->function];
    if (!text->name.size)
        *text = format_function(writer, frame->function);

    byte_buffer *out = &writer->pending;
    bool is_in_call = is_shown_in_call(writer, style, location);
    uint64_t module_address = location->address + location->is_caller - is_in_call;
    put_number(out, address - is_in_call, 16, 16, ' ');
    if (style->fields & FIELD_SYM)
        put_span(writer, text->name);
    if ((style->fields & FIELD_SYM) && (style->fields & FIELD_SYMOFF) && function->is_named && !location->is_given) {
        put_text(out, "+0x");
        put_number(out, module_address - location->function_start, 16, 0, ' ');
    }
    if ((style->fields & FIELD_DSO) || function->is_inlined) {
        put_span(writer, text->module);
        if ((style->fields & FIELD_DSOFF) && !function->is_inlined &&
            profile_module(writer->profile, location->module)->kind != MODULE_UNKNOWN) {
            put_text(out, "+0x");
            put_number(out, module_address, 16, 0, ' ');
        }
        vec_push(out, ')');
    }
    if ((style->fields & FIELD_SRCLINE) && frame->file != NO_ID)
        put_source_line(writer, frame);
}

/* A sample's function is three loads away, and each is likely to miss the cache. */
static inline __attribute__((always_inline)) void prefetch_leaves(const struct profile *profile, const uint32_t *stacks)
{
    const uint32_t *near = stacks + LOOK_AHEAD;
    const uint32_t *middle = near + LOOK_AHEAD;
    __builtin_prefetch(&profile->stacks.nodes.items[middle[LOOK_AHEAD]]);
    __builtin_prefetch(stack_leaf(profile, *middle));
    __builtin_prefetch(&stack_leaf(profile, *middle)->is_caller);
    __builtin_prefetch(location_frames(profile, stack_leaf(profile, *near)));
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

static const struct access *find_access(const struct sample_batch *batch, size_t sample, size_t *next)
{
    const struct access *accesses = batch->accesses.items;
    while (*next < batch->accesses.count && accesses[*next].sample < sample)
        ++*next;
    return *next < batch->accesses.count && accesses[*next].sample == sample ? &accesses[*next] : NULL;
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
    vec_extend_to(&writer->functions, profile->functions.count);
    VEC_EACH(style, &writer->styles)
        vec_extend_to(&style->threads, profile->threads.count);

    size_t next_access = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct style *style = &writer->styles.items[writer->event_styles.items[batch->event[i]]];
        const uint64_t *addresses = batch->frame_addresses.items + batch->first_address[i];
        unsigned fields = style->fields;
        if (!fields)
            continue;
        if ((batch->count - i) / LOOK_AHEAD > 3)
            prefetch_leaves(profile, &batch->stack[i]);
        put_heading(writer, batch, i, style);
        const struct access *access = fields & ACCESS_FIELDS ? find_access(batch, i, &next_access) : NULL;
        if (access)
            put_access(&writer->pending, access, &run->memory, fields);
        if ((fields & FIELD_IP) && style->has_stack) {
            put_stack(writer, batch->stack[i], addresses, style);
        } else if (fields & FIELD_IP) {
            const struct location *leaf = stack_leaf(profile, batch->stack[i]);
            vec_push(&writer->pending, ' ');
            put_frame(writer, leaf, leaf->frame_count - 1, *addresses, style);
        }
        if (access && (fields & FIELD_PHYS_ADDR))
            put_number(&writer->pending, access->physical_address, 16, 17, ' ');
        vec_push(&writer->pending, '\n');
        if (writer->pending.count >= WRITE_BYTES)
            write_pending(writer);
    }
    write_pending(writer);
}
