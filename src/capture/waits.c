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
    return waits->by_tid ? g_hash_table_lookup(waits->by_tid, GINT_TO_POINTER(tid)) : NULL;
}

static void free_wait(void *pointer)
{
    struct open_wait *wait = pointer;
    vec_clear(&wait->chain);
    g_free(wait);
}

/* A wait that is still open has lost its end, so its length is not known and it is dropped. */
void waits_begin(struct waits *waits, const struct perf_sample *sample, bool is_from_kernel)
{
    if (!waits->by_tid)
        waits->by_tid = g_hash_table_new_full(NULL, NULL, NULL, free_wait);
    struct open_wait *wait = find(waits, sample->tid);
    if (!wait)
        g_hash_table_insert(waits->by_tid, GINT_TO_POINTER(sample->tid), wait = g_new0(struct open_wait, 1));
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
    uint64_t since_ns = MAX(wait->since_ns, waits->from_ns);
    if (wait->since_ns && time_ns > since_ns && event < waits->events->list.count)
        perf_sample_encode(&waits->events->list.items[event].attr, event + 1,
                           &(struct perf_sample){.cpu_mode = PERF_RECORD_MISC_USER,
                                                 .pid = wait->pid,
                                                 .tid = wait->tid,
                                                 .cpu = wait->cpu,
                                                 .ip = wait->ip,
                                                 .time_ns = time_ns,
                                                 .period = time_ns - since_ns,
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
        g_hash_table_remove(waits->by_tid, GINT_TO_POINTER(tid));
    }
}

static void drop_if_recent(G_GNUC_UNUSED void *tid, void *pointer, void *time_ns)
{
    struct open_wait *wait = pointer;
    if (wait->since_ns + RECENT_NS > *(const uint64_t *)time_ns)
        wait->since_ns = 0;
}

/* Rings fill with the switches of busy threads, which may be waiting elsewhere by now. Long sleepers keep their waits.
 */
void waits_note_loss(struct waits *waits, uint64_t time_ns)
{
    if (waits->by_tid)
        g_hash_table_foreach(waits->by_tid, drop_if_recent, &time_ns);
}

void waits_finish(struct waits *waits, uint64_t end_ns)
{
    if (!waits->by_tid)
        return;
    GHashTableIter iterator;
    void *wait;
    for (g_hash_table_iter_init(&iterator, waits->by_tid); g_hash_table_iter_next(&iterator, NULL, &wait);)
        end(waits, wait, end_ns);
    g_clear_pointer(&waits->by_tid, g_hash_table_unref);
}
