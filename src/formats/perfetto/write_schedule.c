/* A schedule as bundles of the kernel's events, from which the viewer makes its own tracks of CPUs and threads. */
#include "formats/ftrace/messages.h"
#include "formats/perfetto/packets.h"

enum {
    BUNDLE_BYTES = 1 << 15,

    BUNDLE_CPU = 1,
    BUNDLE_EVENT = 2,
    BUNDLE_LOST = 3,
    BUNDLE_COMPACT = 4,
    COMPACT_NAME = 5,
    COMPACT_FIRST_OF_WAKING = 7, /* then its thread, CPU, priority, name and flags */

    EVENT_TIME = 1,
    EVENT_TID = 2,
    EVENT_FLAGS = 5,
    HARD_IRQ_FLAG = 8,
    USUAL_PRIORITY = 120,
};

struct cpu_stream {
    byte_buffer events;
    bool follows_gap;
    bool knows_task;
    int32_t tid;
    struct text_span name;
};

struct schedule_writer {
    struct packet_writer *packets;
    const struct schedule *schedule;
    struct cpu_stream *cpus;
    struct id_map threads; /* by tid, the first that had it */
};

static void flush_bundle(struct schedule_writer *writer, uint32_t number)
{
    struct cpu_stream *cpu = &writer->cpus[number];
    if (!cpu->events.count && !cpu->follows_gap)
        return;
    byte_buffer *out = packet_begin(writer->packets, KERNEL_SEQUENCE);
    size_t bundle = proto_begin(out, PACKET_BUNDLE);
    proto_put_number(out, BUNDLE_CPU, number);
    proto_put_unless_zero(out, BUNDLE_LOST, cpu->follows_gap);
    buffer_put(out, cpu->events.items, cpu->events.count);
    proto_end(out, bundle);
    packet_end(writer->packets);
    cpu->events.count = 0;
    cpu->follows_gap = false;
}

/* The viewer names threads by their switches, which in some recordings have no names. */
static struct text_span name_or_known(const struct schedule_writer *writer, struct text_span name, int32_t tid)
{
    uint32_t thread = name.length ? NO_ID : id_map_get(&writer->threads, (uint32_t)tid, 0);
    const char *known = thread != NO_ID ? writer->schedule->threads.items[thread].name : NULL;
    return known ? (struct text_span){known, strlen(known)} : name;
}

/* Only a compact waking can leave out who was running. */
static void put_compact_waking(struct schedule_writer *writer, const struct sched_event *event)
{
    flush_bundle(writer, event->cpu);
    byte_buffer *out = &writer->cpus[event->cpu].events;
    size_t compact = proto_begin(out, BUNDLE_COMPACT);
    proto_put_bytes(out, COMPACT_NAME, event->name.text, event->name.length);
    const uint64_t columns[] = {event->time_ns,
                                (uint64_t)event->tid,
                                event->target_cpu,
                                USUAL_PRIORITY,
                                0,
                                event->in_interrupt ? HARD_IRQ_FLAG : 0};
    for (uint32_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        size_t column = proto_begin(out, COMPACT_FIRST_OF_WAKING + i);
        buffer_put_varint(out, columns[i]);
        proto_end(out, column);
    }
    proto_end(out, compact);
    flush_bundle(writer, event->cpu);
}

static void put_event(struct schedule_writer *writer, enum sched_kind kind, const char *type, struct sched_event *event)
{
    struct cpu_stream *cpu = &writer->cpus[event->cpu];
    event->time_ns += writer->packets->start_ns;
    if (kind == SCHED_EVENT_SWITCH) {
        if (event->prev_tid < 0) {
            event->prev_tid = cpu->tid;
            event->prev_name = cpu->name;
            event->prev_state = cpu->knows_task ? event->prev_state : THREAD_RUNNABLE;
        }
        event->current_tid = event->prev_tid;
        event->prev_name = name_or_known(writer, event->prev_name, event->prev_tid);
        cpu->tid = event->tid = MAX(event->tid, 0);
        cpu->name = event->name = name_or_known(writer, event->name, event->tid);
        cpu->knows_task = true;
    } else if (kind == SCHED_EVENT_RENAME) {
        for (size_t i = 0; i < writer->schedule->cpus.count; i++)
            if (writer->cpus[i].tid == event->tid)
                writer->cpus[i].name = event->name;
    } else if (kind == SCHED_EVENT_WAKING && event->current_tid < 0 && !cpu->knows_task) {
        put_compact_waking(writer, event);
        return;
    }
    size_t message = proto_begin(&cpu->events, BUNDLE_EVENT);
    proto_put_number(&cpu->events, EVENT_TIME, event->time_ns);
    proto_put_number(&cpu->events, EVENT_TID, (uint64_t)(event->current_tid >= 0 ? event->current_tid : cpu->tid));
    proto_put_unless_zero(&cpu->events, EVENT_FLAGS, event->in_interrupt ? HARD_IRQ_FLAG : 0);
    message_encode_payload(&cpu->events, kind, type, event);
    proto_end(&cpu->events, message);
    if (cpu->events.count >= BUNDLE_BYTES)
        flush_bundle(writer, event->cpu);
}

static void put_logged(struct schedule_writer *writer, const struct logged_event *logged)
{
    const struct schedule *schedule = writer->schedule;
    if (logged->kind == LOGGED_GAP) {
        if (writer->cpus[logged->cpu].events.count)
            flush_bundle(writer, logged->cpu);
        byte_buffer room = writer->cpus[logged->cpu].events;
        writer->cpus[logged->cpu] = (struct cpu_stream){room, .follows_gap = true};
    } else if (logged->kind != SCHED_EVENT_MARKER || packets_keep_markers(writer->packets->run)) {
        struct sched_event event = {.time_ns = logged->time_ns,
                                    .cpu = logged->cpu,
                                    .current_tid = logged->current_tid,
                                    .in_interrupt = logged->in_interrupt,
                                    .tid = logged->tid,
                                    .prev_tid = logged->prev_tid,
                                    .name = sched_log_name(&schedule->log, logged->name),
                                    .prev_name = sched_log_name(&schedule->log, logged->prev_name),
                                    .prev_state = logged->prev_state,
                                    .target_cpu = logged->target_cpu,
                                    .value = logged->value};
        put_event(writer, logged->kind, logged->type == NO_ID ? "" : schedule->types.items[logged->type].name, &event);
    }
}

static void put_note(struct schedule_writer *writer, uint32_t cpu, uint64_t time_ns, const char *text)
{
    put_event(writer, SCHED_EVENT_MARKER, "",
              &(struct sched_event){time_ns, .cpu = cpu, .current_tid = NO_TASK, .name = {text, strlen(text)}});
}

static void put_cpus(struct schedule_writer *writer)
{
    bool is_described = false;
    bool has_all = true;
    VEC_EACH(cpu, &writer->schedule->cpus) {
        is_described |= cpu->top_khz || cpu->capacity;
        has_all &= cpu->is_listed;
    }
    if (!is_described && !has_all) /* the list cannot skip a CPU */
        return;
    byte_buffer *out = packet_begin(writer->packets, KERNEL_SEQUENCE);
    size_t list = proto_begin(out, PACKET_CPUS);
    VEC_EACH(cpu, &writer->schedule->cpus) {
        size_t message = proto_begin(out, CPUS_CPU);
        proto_put_unless_zero(out, CPU_KHZ, cpu->top_khz);
        proto_put_unless_zero(out, CPU_CAPACITY, cpu->capacity);
        proto_end(out, message);
    }
    proto_end(out, list);
    packet_end(writer->packets);
}

/* A list of names holds from its time on, so a tid that is used again is named once more at the end. */
static void put_threads(struct schedule_writer *writer, uint64_t start_ns, uint64_t end_ns)
{
    const struct schedule *schedule = writer->schedule;
    for (uint32_t i = 0; i < schedule->threads.count; i++) {
        const struct sched_thread *thread = &schedule->threads.items[i];
        bool is_first = id_map_intern(&writer->threads, (uint32_t)thread->tid, 0, i) == i;
        if (thread->pid > 0)
            packet_name_thread(writer->packets, is_first ? start_ns : end_ns, thread->pid, thread->process, thread->tid,
                               thread->name);
    }
}

void packets_write_schedule(struct packet_writer *packets)
{
    const struct schedule *schedule = packets->run->schedule;
    if (!schedule->log.events.count)
        return;
    g_autofree struct cpu_stream *cpus = g_new0(struct cpu_stream, schedule->cpus.count);
    struct schedule_writer writer = {packets, schedule, .cpus = cpus};
    const struct logged_event *first = schedule->log.events.items;
    const struct logged_event *last = first + schedule->log.events.count - 1;
    uint64_t start_ns = schedule->log.from_ns;
    uint64_t end_ns = start_ns + schedule->length_ns;
    put_cpus(&writer);
    put_threads(&writer, start_ns, end_ns);
    /* A trace lasts from its first event to its last. */
    if (schedule->is_partial || first->time_ns > start_ns)
        put_note(&writer, first->cpu, start_ns, schedule->is_partial ? PARTIAL_TRACE_MARKER : "hotlens: start");
    VEC_EACH(event, &schedule->log.events)
        put_logged(&writer, event);
    if (last->time_ns < end_ns)
        put_note(&writer, last->cpu, end_ns, "hotlens: end");
    for (uint32_t cpu = 0; cpu < schedule->cpus.count; cpu++) {
        flush_bundle(&writer, cpu);
        vec_clear(&cpus[cpu].events);
    }
    id_map_clear(&writer.threads);
}
