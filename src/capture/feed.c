#include "capture/feed.h"

#include "base/clock.h"

#include <stdatomic.h>

/* Past this, samples are dropped and counted as lost. Task records are small, and always kept. */
enum {
    MAX_QUEUED_BYTES = 256 << 20
};

struct feed {
    const struct perf_events *events;
    GAsyncQueue *rounds;
    struct feed_round round;
    struct feed_round last; /* queued to mark the end */
    uint64_t dropped;
    uint64_t from_ns;
    bool has_kernel_tasks;
    atomic_size_t queued_bytes;
    atomic_bool is_refused;
};

struct feed *feed_new(const struct perf_events *events)
{
    struct feed *feed = g_new0(struct feed, 1);
    feed->events = events;
    feed->rounds = g_async_queue_new();
    return feed;
}

void feed_free(struct feed *feed)
{
    g_async_queue_unref(feed->rounds);
    g_free(feed);
}

static const struct perf_event_attr *first_attr(const struct feed *feed)
{
    return &feed->events->list.items[0].attr;
}

static size_t round_bytes(const struct feed_round *round)
{
    return round->records.count + round->tool_records.count;
}

bool feed_is_behind(const struct feed *feed)
{
    return feed->queued_bytes + round_bytes(&feed->round) > MAX_QUEUED_BYTES;
}

byte_buffer *feed_records(struct feed *feed)
{
    return &feed->round.records;
}

byte_buffer *feed_tool_records(struct feed *feed)
{
    return &feed->round.tool_records;
}

bool feed_wants_data_mappings(const struct feed *feed)
{
    VEC_EACH(event, &feed->events->list)
        if (event->attr.mmap_data)
            return true;
    return false;
}

static void feed_sample(struct feed *feed, const struct perf_event *event, uint64_t id,
                        const struct perf_sample *sample)
{
    if (sample->time_ns < feed->from_ns && !event->starts_waits)
        return;
    if (feed_is_behind(feed))
        feed->dropped++;
    else
        perf_sample_encode(&event->attr, id, sample, &feed->round.records);
}

void feed_kernel_record(struct feed *feed, const uint8_t *record)
{
    const struct perf_event *event = perf_event_of(feed->events, record);
    struct perf_sample sample;
    if (record_type(record) != PERF_RECORD_SAMPLE)
        buffer_put(&feed->round.records, record, record_size(record));
    else if (event && perf_sample_parse(&event->attr, record, &sample))
        feed_sample(feed, event, record_field(record, event->sample_id_at, 0), &sample);
    else
        feed->dropped++;
}

static void feed_made_sample(struct feed *feed, const struct perf_event *event, uint64_t id,
                             const struct user_sample *sample)
{
    feed_sample(feed, event, id,
                &(struct perf_sample){
                    .cpu_mode = PERF_RECORD_MISC_USER,
                    .pid = sample->task.pid,
                    .tid = sample->task.tid,
                    .cpu = sample->cpu,
                    .ip = sample->ip,
                    .time_ns = sample->time_ns,
                    .period = sample->period,
                    .register_abi = sample->is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
                    .registers = (const uint8_t *)sample->registers,
                    .stack = sample->stack,
                    .stack_size = (uint32_t)sample->stack_size,
                    .stack_capacity = (uint32_t)sample->stack_size + sample->stack_is_whole,
                });
}

void feed_user_sample(struct feed *feed, const struct user_sample *sample)
{
    feed_made_sample(feed, feed->events->list.items, 0, sample);
}

void feed_wait_start(struct feed *feed, const struct user_sample *sample)
{
    feed_made_sample(feed, perf_events_with_id(feed->events, OUTSIDE_WAIT_ID), OUTSIDE_WAIT_ID, sample);
}

void feed_wait_end(struct feed *feed, uint64_t time_ns, struct task_id task)
{
    size_t start = record_begin(&feed->round.records, PERF_RECORD_SWITCH, 0);
    record_put_trailer(&feed->round.records, first_attr(feed)->sample_type, task.pid, task.tid, time_ns, 0);
    record_end(&feed->round.records, start);
}

void feed_skip_samples_before(struct feed *feed, uint64_t time_ns)
{
    feed->from_ns = time_ns;
}

void feed_leave_tasks_to_kernel(struct feed *feed)
{
    feed->has_kernel_tasks = true;
}

void feed_task_record(struct feed *feed, const struct task_record *task)
{
    if (!feed->has_kernel_tasks)
        task_record_encode(task, first_attr(feed)->sample_type, &feed->round.records);
}

void feed_lost(struct feed *feed, uint64_t time_ns, uint32_t cpu, uint64_t count)
{
    lost_record_encode(first_attr(feed)->sample_type, time_ns, cpu, count, &feed->round.records);
}

void feed_comm(struct feed *feed, uint64_t time_ns, struct task_id task, const char *name, bool is_exec)
{
    feed_task_record(
        feed, &(struct task_record){is_exec ? TASK_EXEC : TASK_RENAME, time_ns, task.pid, task.tid, .name = name});
}

void feed_fork(struct feed *feed, uint64_t time_ns, struct task_id parent, struct task_id child)
{
    feed_task_record(feed, &(struct task_record){TASK_FORK, time_ns, child.pid, child.tid, .parent_pid = parent.pid,
                                                 .parent_tid = parent.tid});
}

void feed_exit(struct feed *feed, uint64_t time_ns, struct task_id task)
{
    feed_task_record(feed, &(struct task_record){TASK_EXIT, time_ns, task.pid, task.tid, .parent_pid = task.pid,
                                                 .parent_tid = task.tid});
}

struct task_record mapping_record(uint64_t time_ns, pid_t pid, const struct code_mapping *mapping)
{
    return (struct task_record){TASK_MAP,
                                time_ns,
                                pid,
                                pid,
                                .mapping = {mapping->start,
                                            mapping->end - mapping->start,
                                            mapping->file_offset,
                                            {.path = mapping->path, .inode = mapping->inode}},
                                .is_data = mapping->is_data,
                                .device_major = mapping->device_major,
                                .device_minor = mapping->device_minor};
}

void feed_mapping(struct feed *feed, uint64_t time_ns, pid_t pid, const struct code_mapping *mapping)
{
    struct task_record task = mapping_record(time_ns, pid, mapping);
    feed_task_record(feed, &task);
}

bool feed_end_round(struct feed *feed)
{
    if (feed->dropped)
        feed_lost(feed, clock_now_ns(), ANY_CPU, feed->dropped);
    feed->dropped = 0;
    size_t size = feed->round.records.count;
    feed->queued_bytes += round_bytes(&feed->round);
    g_async_queue_push(feed->rounds, g_memdup2(&feed->round, sizeof feed->round));
    feed->round = (struct feed_round){0};
    vec_reserve(&feed->round.records, size + size / 4);
    return !feed->is_refused;
}

void feed_close(struct feed *feed)
{
    feed_end_round(feed);
    vec_clear(&feed->round.records);
    g_async_queue_push(feed->rounds, &feed->last);
}

bool feed_take_round(struct feed *feed, struct feed_round *round)
{
    struct feed_round *next = g_async_queue_pop(feed->rounds);
    if (next == &feed->last)
        return false;
    *round = *next;
    feed->queued_bytes -= round_bytes(round);
    g_free(next);
    return true;
}

void feed_refuse_more(struct feed *feed)
{
    feed->is_refused = true;
}
