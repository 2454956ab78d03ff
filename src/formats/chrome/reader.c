#include "formats/chrome/reader.h"

#include "base/error.h"
#include "base/text_lines.h"
#include "formats/chrome/trace.h"

enum {
    RECOGNISED_BYTES = 1 << 20 /* metadata may come before the events */
};

static bool holds(const struct text_lines *text, const char *word)
{
    return memmem(text->next, (size_t)(text->end - text->next), word, strlen(word));
}

static char take_character(struct text_lines *text)
{
    while (text->next < text->end && g_ascii_isspace(*text->next))
        text->next++;
    return (char)(text->next < text->end ? *text->next++ : '\0');
}

bool chrome_trace_is(GBytes *bytes)
{
    g_auto(text_lines) text;
    text_lines_open(&text, bytes, RECOGNISED_BYTES);
    char first = take_character(&text);
    if (first == '[')
        return take_character(&text) == '{' && holds(&text, "\"ph\"");
    /* V8's heap profiles have call frames too. */
    return first == '{' &&
           (holds(&text, "\"traceEvents\"") || (holds(&text, "\"callFrame\"") && !holds(&text, "\"selfSize\"")));
}

static void add_caveats(const struct chrome_trace *trace, const char *name)
{
    if (trace->fault) {
        g_autofree char *message = g_strdup_printf("%s: offset %zu: %s", name, trace->fault_offset, trace->fault);
        run_add_caveat(trace->run,
                       (struct caveat){CAVEAT_DAMAGED_FILE, message, "only the events before it are reported",
                                       "copy the file again, or trace again"});
    }
    if (trace->has_system_events)
        run_add_caveat(trace->run,
                       (struct caveat){"system_events_left_out", "The kernel's events in this trace are left out",
                                       "they are text in its systemTraceEvents",
                                       "report them with: jq -r .systemTraceEvents FILE | hotlens report -"});
    if (trace->timeless_events) {
        g_autofree char *message =
            g_strdup_printf("%s: %" G_GUINT64_FORMAT " events have no usable time", name, trace->timeless_events);
        run_add_caveat(trace->run, (struct caveat){CAVEAT_DAMAGED_FILE, message, "they are left out",
                                                   "write \"ts\" as a number of microseconds"});
    }
}

static void trace_clear(struct chrome_trace *trace)
{
    VEC_EACH(thread, &trace->threads) {
        vec_clear(&thread->slices);
        vec_clear(&thread->marks);
    }
    VEC_EACH(chunk, &trace->chunks)
        v8_chunk_clear(chunk);
    vec_clear(&trace->threads);
    vec_clear(&trace->moments);
    vec_clear(&trace->chunks);
    g_hash_table_unref(trace->process_names);
}

bool chrome_trace_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    if (options->take_samples)
        return fail(error, "a Chrome trace has no records to list; use report or export");
    if (options->filter.cpus.count)
        return fail(error, "its events do not say which CPU they are from");
    if (!run->facts.file)
        run_set_facts(run, &(struct run_facts){.file = input->name});
    bool had_zones = run->timeline.zones.was_read;
    struct chrome_trace trace = {run,
                                 options,
                                 zones_open(run, &options->filter, NULL),
                                 .process_names = g_hash_table_new(NULL, NULL),
                                 .first_ns = INT64_MAX,
                                 .last_ns = INT64_MIN};
    chrome_parse(&trace, input);
    v8_order_chunks(&trace);
    chrome_feed_zones(&trace);
    v8_add_profiles(&trace);
    zones_close(trace.feed, chrome_elapsed_ns(&trace, trace.last_ns));
    if (trace.chunks.count && !run->timeline.zones.events)
        run->timeline.zones.was_read = had_zones;
    add_caveats(&trace, input->name);
    trace_clear(&trace);
    return !trace.fault || trace.first_ns <= trace.last_ns ||
           fail(error, "offset %zu: %s", trace.fault_offset, trace.fault);
}
