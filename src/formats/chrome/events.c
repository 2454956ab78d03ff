#include "formats/chrome/events.h"

static void name_process(struct event_reader *reader, int32_t pid, const char *name)
{
    name = string_pool_intern(&reader->trace->run->profile.strings, name);
    g_hash_table_insert(reader->trace->process_names, GINT_TO_POINTER(pid), (char *)name);
    zones_name_process(reader->trace->feed, pid, name);
}

static uint32_t thread_of(struct event_reader *reader, int32_t pid, int32_t tid)
{
    struct chrome_trace *trace = reader->trace;
    uint32_t id = id_map_intern(&reader->thread_ids, id_pair((uint32_t)pid, (uint32_t)tid), 0, trace->threads.count);
    if (id < trace->threads.count)
        return id;
    const char *name = tid < -1 ? string_pool_text(&reader->task_names, (uint32_t)(-2 - tid)) : NULL;
    vec_push(&trace->threads,
             (struct chrome_thread){pid, tid, .name = string_pool_intern(&trace->run->profile.strings, name)});
    if (pid < -1 && !g_hash_table_contains(trace->process_names, GINT_TO_POINTER(pid)))
        name_process(reader, pid, string_pool_text(&reader->task_names, (uint32_t)(-2 - pid)));
    return id;
}

static uint32_t event_name(struct event_reader *reader)
{
    if (!reader->event.has_name)
        return zones_name(reader->trace->feed, UNNAMED_ZONE, strlen(UNNAMED_ZONE));
    return zones_name(reader->trace->feed, reader->name->str, reader->name->len);
}

static void add_slice_event(struct event_reader *reader, uint32_t thread_id)
{
    const struct event *event = &reader->event;
    struct chrome_thread *thread = &reader->trace->threads.items[thread_id];
    uint32_t order = (uint32_t)(thread->slices.count + thread->marks.count);
    uint32_t name = event->phase == 'E' && !(event->has_name && reader->name->len) ? NO_ID : event_name(reader);
    if (event->phase != 'X') {
        vec_push(&thread->marks, (struct chrome_mark){event->time_ns, name, order, event->phase == 'E'});
    } else if (event->has_duration && event->duration_ns >= 0) {
        int64_t end_ns = MIN(event->time_ns + event->duration_ns, CHROME_LATEST_NS);
        vec_push(&thread->slices, (struct chrome_slice){event->time_ns, end_ns, name, order});
        chrome_note_time(reader->trace, end_ns);
    } else { /* it had not ended when the trace did */
        vec_push(&thread->slices, (struct chrome_slice){event->time_ns, INT64_MAX, name, order});
    }
}

static void add_moment(struct event_reader *reader, struct chrome_moment moment)
{
    moment.time_ns = reader->event.time_ns;
    moment.order = (uint32_t)reader->trace->moments.count;
    vec_push(&reader->trace->moments, moment);
}

static void add_counters(struct event_reader *reader, uint32_t thread)
{
    size_t length = reader->event.has_name ? reader->name->len : 0;
    reader->event.has_name = true;
    VEC_EACH(number, &reader->numbers) {
        const char *series = reader->argument_names->str + number->name_offset;
        g_string_truncate(reader->name, length);
        if (!length || (strcmp(series, "value") != 0 && strcmp(series, reader->name->str) != 0))
            g_string_append(g_string_append(reader->name, length ? "." : ""), series);
        add_moment(reader, (struct chrome_moment){
                               .value = number->value, .name = event_name(reader), .thread = thread, .phase = 'C'});
    }
}

static void keep_chunk(struct event_reader *reader, uint32_t thread, uint64_t id)
{
    reader->chunk.id = id;
    reader->chunk.thread = thread;
    reader->chunk.order = (uint32_t)reader->trace->chunks.count;
    reader->chunk.time_ns = reader->event.time_ns;
    vec_push(&reader->trace->chunks, reader->chunk);
    reader->chunk = (struct v8_chunk){0};
}

static void add_metadata(struct event_reader *reader, uint32_t thread)
{
    struct chrome_trace *trace = reader->trace;
    if (!reader->event.has_name || !reader->event.has_name_argument)
        return;
    if (strcmp(reader->name->str, "process_name") == 0)
        name_process(reader, reader->event.pid, reader->name_argument->str);
    else if (strcmp(reader->name->str, "thread_name") == 0 && reader->name_argument->len)
        trace->threads.items[thread].name =
            string_pool_intern(&trace->run->profile.strings, reader->name_argument->str);
}

void event_reader_add(struct event_reader *reader)
{
    const struct event *event = &reader->event;
    char phase = event->phase;
    /* Clang draws its sums as slices on threads of their own, which would count everything twice. */
    if (!phase || !strchr("XBEbeSFiIRCPM", phase) || (event->is_clang_total && phase == 'X'))
        return;
    uint32_t thread = thread_of(reader, event->pid, event->tid);
    if (phase == 'M') {
        add_metadata(reader, thread);
        return;
    }
    if (!event->has_time) {
        reader->trace->timeless_events++;
        return;
    }
    chrome_note_time(reader->trace, event->time_ns);
    if (phase == 'X' || phase == 'B' || phase == 'E')
        add_slice_event(reader, thread);
    else if (phase == 'C')
        add_counters(reader, thread);
    else if (phase == 'P' || (reader->chunk.nodes.count && reader->chunk.samples.count))
        keep_chunk(reader, thread, event->has_id ? event->id : reader->trace->chunks.count);
    else if (strchr("iIR", phase))
        add_moment(reader, (struct chrome_moment){.name = event_name(reader), .thread = thread, .phase = 'i'});
    else
        add_moment(reader, (struct chrome_moment){.cookie = event->id + 31 * event->category,
                                                  .name = event_name(reader),
                                                  .thread = thread,
                                                  .phase = phase == 'b' || phase == 'S' ? 'b' : 'e',
                                                  .is_global = event->is_global});
}

void event_reader_add_profile(struct event_reader *reader)
{
    keep_chunk(reader, thread_of(reader, 0, 0), 0);
}
