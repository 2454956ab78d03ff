#include "formats/ftrace/reading.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/scan.h"

enum {
    RESIDENT_BYTES = 16 << 20,
    MOST_GIVE_BACKS = 256, /* for each pass, since each walks the whole mapping */
};

bool trace_begin(struct trace_reading *reading, struct run *run, const struct input *input,
                 const struct read_options *options, GError **error)
{
    *reading = (struct trace_reading){run,
                                      input,
                                      options,
                                      schedule_begin(run, &options->filter, error),
                                      cursor_over_bytes(input->bytes),
                                      input->is_mapped,
                                      .passes = 2,
                                      .next_give_back = RESIDENT_BYTES};
    return reading->schedule;
}

bool trace_end(struct trace_reading *reading, GError **error)
{
    schedule_finish(reading->schedule, 0);
    if (!reading->run->facts.file)
        run_set_facts(reading->run, &(struct run_facts){.file = reading->input->name});
    id_map_clear(&reading->owners);
    if (reading->has_repeats)
        run_add_caveat(reading->run,
                       (struct caveat){"repeated_events", "Some kinds of event were taken from only one trace instance",
                                       "several instances recorded them on the same CPU", NULL});
    g_autofree char *fault = g_steal_pointer(&reading->first_fault);
    if (!fault)
        return true;
    if (!reading->has_events)
        return fail(error, "%s", fault);
    g_autofree char *message = g_strdup_printf("%s: %s", reading->input->name, fault);
    g_autofree char *cause =
        g_strdup_printf("it has %s fault%s; only what could be read is reported",
                        text_with_commas(reading->fault_count).text, reading->fault_count > 1 ? "s" : "");
    run_add_caveat(reading->run,
                   (struct caveat){CAVEAT_DAMAGED_FILE, message, cause, "copy the file again, or record again"});
    return true;
}

void trace_note_fault(struct trace_reading *reading, const char *format, ...)
{
    if (reading->fault_count++)
        return;
    va_list arguments;
    va_start(arguments, format);
    reading->first_fault = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

void trace_note_damage(struct trace_reading *reading, const void *place, const char *what)
{
    size_t offset = MIN((uintptr_t)place - (uintptr_t)reading->bytes.next, reading->bytes.remaining);
    bool is_unpacked = reading->bytes.next != g_bytes_get_data(reading->input->bytes, NULL);
    trace_note_fault(reading, "offset %zu%s: %s", offset, is_unpacked ? " when unpacked" : "", what);
}

void trace_note_ticks(struct trace_reading *reading)
{
    run_add_caveat(reading->run,
                   (struct caveat){"clock_ticks",
                                   "Times are in ticks of the trace's clock, though shown as if a tick were 1 ns",
                                   "the trace was taken with a clock such as counter or x86-tsc, and gives no rate",
                                   "record with the clock boot, mono or local"});
}

void trace_list_cpus(struct trace_reading *reading, uint64_t count)
{
    for (uint32_t cpu = 0; count <= MOST_CPUS && cpu < count; cpu++)
        schedule_describe_cpu(reading->schedule, cpu, 0, 0);
}

enum ownership trace_claim_event(struct trace_reading *reading, const struct sched_event *event, uint32_t instance)
{
    enum sched_kind kind = schedule_type_kind(reading->schedule, event->type);
    if (kind == SCHED_EVENT_MARKER || kind == SCHED_EVENT_OTHER)
        return NEEDS_NO_OWNER;
    if (id_map_intern(&reading->owners, event->type, event->cpu, instance) == instance)
        return OWNED;
    reading->has_repeats = true;
    return OWNED_BY_ANOTHER;
}

void trace_give_back(struct trace_reading *reading)
{
    size_t size = reading->bytes.remaining;
    reading->next_give_back = reading->passed + MAX(RESIDENT_BYTES, size / MOST_GIVE_BACKS);
    if (reading->is_mapped)
        file_give_back_pages(reading->bytes.next, reading->bytes.next + size);
    if (reading->options->progress)
        reading->options->progress(MIN((double)reading->passed / (double)size / reading->passes, 1),
                                   reading->options->context);
}

void trace_each_task_line(struct cursor text, void (*take)(int32_t tid, struct text_span rest, void *context),
                          void *context)
{
    struct scan lines = scan_of(span_of(text));
    for (struct scan line; scan_line(&lines, '\n', &line);) {
        int32_t tid;
        if (scan_tid(&line, &tid) && scan_char(&line, ' '))
            take(tid, scan_rest(line), context);
    }
}

void trace_name_thread(struct trace_reading *reading, int32_t tid, struct text_span name)
{
    if (!span_is(name, "<...>") && !is_hongmeng_idle(name))
        schedule_name_thread(reading->schedule, tid, NO_TASK, name);
}

static void name_thread(int32_t tid, struct text_span name, void *reading)
{
    trace_name_thread(reading, tid, name);
}

void trace_name_threads(struct trace_reading *reading, struct cursor saved_cmdlines)
{
    trace_each_task_line(saved_cmdlines, name_thread, reading);
}
