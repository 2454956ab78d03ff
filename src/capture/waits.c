#include "capture/waits.h"

#include "base/clock.h"
#include "formats/perf/encode.h"

#define RECENT_NS (100 * NS_PER_MS)

struct open_wait {
    uint64_t since_ns; /* 0 while the thread runs */
    bool is_preempted;
    pid_t pid, tid;
    uint32_t cpu;
    uint64_t ip;
    byte_buffer chain;
};

static struct open_wait *find(struct waits *waits, pid_t tid)
{
    uint32_t index = id_map_get(&waits->by_tid, (uint32_t)tid, 0);
    return index == NO_ID ? NULL : &waits->list.items[index];
}

/* A wait that is still open has lost its end, so its length is not known and it is dropped. */
void waits_begin(struct waits *waits, const struct perf_sample *sample, bool is_from_kernel)
{
    uint32_t index = id_map_intern(&waits->by_tid, (uint32_t)sample->tid, 0, waits->list.count);
    vec_extend_to(&waits->list, (size_t)index + 1);
    struct open_wait *wait = &waits->list.items[index];
    if (wait->since_ns && !is_from_kernel) /* the same wait, seen from outside */
        return;
    *wait = (struct open_wait){
        sample->time_ns - sample->period, false, sample->pid, sample->tid, sample->cpu, sample->ip, wait->chain};
    wait->chain.count = 0;
    buffer_put(&wait->chain, sample->chain, 8 * (size_t)sample->chain_length);
}

static void end(struct waits *waits, struct open_wait *wait, uint64_t time_ns)
{
    uint32_t event = waits->blocked_event + wait->is_preempted;
    if (wait->since_ns && time_ns > wait->since_ns && event < waits->events->list.count)
        perf_sample_encode(&waits->events->list.items[event].attr, event + 1,
                           &(struct perf_sample){.cpu_mode = PERF_RECORD_MISC_USER,
                                                 .pid = wait->pid,
                                                 .tid = wait->tid,
                                                 .cpu = wait->cpu,
                                                 .ip = wait->ip,
                                                 .time_ns = time_ns,
                                                 .period = time_ns - wait->since_ns,
                                                 .chain = wait->chain.items,
                                                 .chain_length = (uint32_t)(wait->chain.count / 8)},
                           waits->out);
    wait->since_ns = 0;
}

void waits_switch(struct waits *waits, const struct perf_event *event, const uint8_t *record)
{
    struct open_wait *wait = find(waits, record_sender(event, record).tid);
    if (wait && record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT)
        wait->is_preempted = record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    else if (wait)
        end(waits, wait, record_time(event, record));
}

void waits_end_thread(struct waits *waits, pid_t tid, uint64_t time_ns)
{
    struct open_wait *wait = find(waits, tid);
    if (wait) {
        end(waits, wait, time_ns);
        vec_clear(&wait->chain);
    }
}

/* Rings fill with the switches of busy threads, which may be waiting elsewhere by now. Long sleepers keep their waits.
 */
void waits_note_loss(struct waits *waits, uint64_t time_ns)
{
    VEC_EACH(wait, &waits->list)
        if (wait->since_ns + RECENT_NS > time_ns)
            wait->since_ns = 0;
}

void waits_finish(struct waits *waits, uint64_t end_ns)
{
    VEC_EACH(wait, &waits->list) {
        end(waits, wait, end_ns);
        vec_clear(&wait->chain);
    }
    vec_clear(&waits->list);
    id_map_clear(&waits->by_tid);
}
