#include "model/sample_log.h"

#include "model/profile.h"

void sample_log_add(struct sample_log *log, const struct sample_batch *batch)
{
    if (!log->is_wanted)
        return;
    VEC_EACH(access, &batch->accesses)
        vec_push(&log->accesses, (struct logged_access){log->samples.count + access->sample, *access});
    for (size_t i = 0; i < batch->count; i++)
        vec_push(&log->samples,
                 (struct logged_sample){batch->time_ns[i] - MIN(batch->time_ns[i], batch->start_ns), batch->period[i],
                                        batch->event[i], batch->thread[i], batch->stack[i], batch->cpu[i]});
}

uint64_t sample_log_count(const struct sample_log *log, uint32_t event)
{
    uint64_t count = 0;
    VEC_EACH(sample, &log->samples)
        count += sample->event == event;
    return count;
}

void sample_log_clear(struct sample_log *log)
{
    vec_clear(&log->samples);
    vec_clear(&log->accesses);
}
