#include "formats/perfetto/writer.h"

#include "formats/perfetto/packets.h"

enum {
    WRITE_BYTES = 1 << 17,
};

static void drain(struct packet_writer *writer, size_t least)
{
    if (writer->out.count >= least) {
        fwrite(writer->out.items, 1, writer->out.count, writer->file);
        writer->out.count = 0;
    }
}

void packet_end(struct packet_writer *writer)
{
    proto_end(&writer->out, writer->packet);
    drain(writer, WRITE_BYTES);
}

void packet_name_thread(struct packet_writer *writer, uint64_t time_ns, int32_t pid, const char *process, int32_t tid,
                        const char *thread)
{
    byte_buffer *out = packet_begin_at(writer, KERNEL_SEQUENCE, time_ns);
    size_t tree = proto_begin(out, PACKET_PROCESSES);
    size_t task = proto_begin(out, PROCESSES_PROCESS);
    proto_put_number(out, TASK_ID, (uint64_t)pid);
    proto_put_text(out, PROCESS_ARGUMENT, process);
    proto_end(out, task);
    task = proto_begin(out, PROCESSES_THREAD);
    proto_put_number(out, TASK_ID, (uint64_t)tid);
    proto_put_text(out, THREAD_NAME, thread);
    proto_put_number(out, THREAD_PID, (uint64_t)pid);
    proto_end(out, task);
    proto_end(out, tree);
    packet_end(writer);
}

static void write_system(struct packet_writer *writer)
{
    const struct run_facts *facts = &writer->run->facts;
    if (!facts->kernel_release && !facts->architecture)
        return;
    byte_buffer *out = packet_begin(writer, KERNEL_SEQUENCE);
    size_t system = proto_begin(out, PACKET_SYSTEM);
    size_t utsname = proto_begin(out, SYSTEM_UTSNAME);
    proto_put_text(out, UTSNAME_SYSTEM, "Linux");
    proto_put_text(out, UTSNAME_RELEASE, facts->kernel_release);
    proto_put_text(out, UTSNAME_MACHINE, facts->architecture);
    proto_end(out, utsname);
    proto_end(out, system);
    packet_end(writer);
}

bool packets_keep_markers(const struct run *run)
{
    return schedule_has(run->schedule, SCHED_EVENT_MARKER) && run->file_count == 1;
}

bool perfetto_can_hold(const struct run *run)
{
    bool has_times = (run->schedule && run->schedule->log.events.count) || run->counters.readings.count;
    VEC_EACH(track, &run->timeline.tracks.list)
        has_times |= track->slices.count > 0;
    VEC_EACH(gauge, &run->timeline.gauges.list)
        has_times |= gauge->readings.count > 0;
    VEC_EACH(sample, &run->profile.log.samples)
        has_times |= run->profile.events.items[sample->event].has_time;
    return has_times;
}

void perfetto_write(struct run *run, FILE *out)
{
    struct packet_writer writer = {run, out, .start_ns = run->schedule ? run->schedule->start_ns : 0};
    write_system(&writer);
    if (run->schedule)
        packets_write_schedule(&writer);
    packets_write_tracks(&writer);
    packets_write_samples(&writer);
    drain(&writer, 1);
    vec_clear(&writer.out);
}
